#!/usr/bin/env python
"""Kill writers, damage files and crowd one cold key, then count what went wrong. Needs `fork`.

Every index that a request gets is compared with one compiled without a cache. The exit status is 0 only
with 0 wrong indexes, 0 failed requests, 0 broken or leftover files, and 1 compile for the crowd.
"""

from __future__ import annotations

import argparse
import logging
import multiprocessing
import os
import random
import signal
import statistics
import string
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

from tokendex import IndexCache, Vocabulary, compile_index
from tokendex.cache.admin.audit import Auditor
from tokendex.cache.stores.eviction import footprint
from tokendex.cache.stores.files import FileStore
from tokendex.errors import FormatError

PATTERNS = [r"[0-9]{3}-[0-9]{4}", r"[0-9]{3}-[0-9]{5}", r"yes|no", r'"[a-z ]{1,20}"', r"[a-f]+(,[a-f]+)*"]
CROWDED_PATTERN = r"[a-z ]{1,400}"
FORK = multiprocessing.get_context("fork")


class Stress:
    def __init__(self, vocabulary: Vocabulary, seed: int) -> None:
        self.vocabulary, self.random = vocabulary, random.Random(seed)
        self.right = {p: compile_index(p, vocabulary).to_bytes() for p in [*PATTERNS, CROWDED_PATTERN]}
        self.counts: Counter[str] = Counter()

    def request(self, folder: Path, pattern: str) -> Counter[str]:
        """One look-up with nothing in memory. The patience is long, so that a stuck lock shows."""
        cache, start = IndexCache(folder, lock_timeout=120), time.monotonic()
        try:
            index = cache.get_index(pattern, self.vocabulary)
        except Exception:
            logging.exception("A request failed.")
            return Counter(failed=1)
        stuck, wrong = time.monotonic() - start >= 120, index.to_bytes() != self.right[pattern]
        return Counter(failed=stuck, wrong=wrong, compiles=cache.stats.misses)

    def kills(self, folder: Path, count: int) -> None:
        """First before each system call of a cold request in turn, then from outside, at random times."""
        start = time.perf_counter()
        self.request(folder, PATTERNS[0])
        seconds, call, exhausted = time.perf_counter() - start, 0, False
        while self.counts["kills"] < count:
            IndexCache(folder).clear()
            pattern, call = self.random.choice(PATTERNS) if exhausted else PATTERNS[0], call + 1
            writer = FORK.Process(target=self._write, args=(folder, pattern, None if exhausted else call))
            writer.start()
            if exhausted:
                time.sleep(self.random.uniform(0, 4 * seconds))
                writer.kill()
            writer.join()
            if writer.exitcode != -signal.SIGKILL:
                self.counts["failed"] += writer.exitcode != 0
                exhausted, self.counts["system calls"] = True, call - 1
                continue
            self.counts["kills"] += 1
            self.counts["broken"] += broken_files(folder)
            self.counts += self.request(folder, pattern) + self.request(folder, CROWDED_PATTERN)
            self.counts["leftovers"] += len(list(folder.glob("*/work/*")))

    def _write(self, folder: Path, pattern: str, fatal_call: int | None) -> None:
        calls = 0

        def die_at_the_call(frame: object, event: str, function: Any) -> None:
            nonlocal calls
            if event == "c_call" and function.__module__ in ("posix", "fcntl") and function is not os.fspath:
                calls += 1
                if calls == fatal_call:
                    os.kill(os.getpid(), signal.SIGKILL)

        if fatal_call is not None:
            sys.setprofile(die_at_the_call)
            IndexCache(folder).get_index(pattern, self.vocabulary)
            sys.setprofile(None)
        while fatal_call is None:
            IndexCache(folder).get_index(pattern, self.vocabulary)
            IndexCache(folder).clear()

    def damage(self, folder: Path, count: int) -> None:
        """Each damaged entry must be a miss, and the next request a hit."""
        files: dict[str, Path] = {}
        for pattern in PATTERNS:
            self.request(folder, pattern)
            (files[pattern],) = set(folder.glob("*/*.index")) - set(files.values())
        while self.counts["damaged"] < count:
            pattern, other = self.random.sample(PATTERNS, 2)
            sound = files[pattern].read_bytes()
            if (damaged := self._spoil(sound, files[other].read_bytes())) == sound:
                continue
            files[pattern].write_bytes(damaged)
            first, second = self.request(folder, pattern), self.request(folder, pattern)
            self.counts += first + second + Counter(damaged=1)
            self.counts["broken"] += (first["compiles"], second["compiles"]) != (1, 0)

    def _spoil(self, data: bytes, other: bytes) -> bytes:
        at = self.random.randrange(self.random.choice([64, len(data), len(data)]))
        junk = self.random.randbytes(self.random.randint(1, 64))
        flipped = bytes([data[at] ^ 1 << self.random.randrange(8)])
        return self.random.choice(
            [
                data[:at] + flipped + data[at + 1 :],
                data[:at],
                data[:at] + bytes(len(data) - at),  # what a power cut leaves
                data[:at] + junk + data[at + len(junk) :],
                data[:at] + other[at:],
                data + junk,
                other,
                junk,
                b"",
            ]
        )

    def crowd(self, folder: Path, count: int) -> None:
        barrier, results = FORK.Barrier(count), FORK.SimpleQueue()

        def ask() -> None:
            barrier.wait()
            results.put(self.request(folder, CROWDED_PATTERN))

        processes = [FORK.Process(target=ask) for _ in range(count)]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
            outcome = Counter(failed=1) if process.exitcode else results.get()
            self.counts += outcome + Counter({"crowd compiles": outcome["compiles"]})

    def compare_sizes(self, folder: Path, entries: int) -> None:
        """Time a full cache of 50 entries and one of `entries`, turn by turn, so that noise meets both."""
        actions = [*self._fill(folder / "small", 50), *self._fill(folder / "large", entries)]
        times: list[list[float]] = [[] for _ in actions]
        for _ in range(max(entries // 2, 1000)):  # Enough writes for a few listings of the large one.
            for action, taken in zip(actions, times, strict=True):
                start = time.perf_counter()
                action()
                taken.append(time.perf_counter() - start)
        for what, small, large in zip(["disk hit", "write"], times[:2], times[2:], strict=True):
            print(
                f"A {what} takes {statistics.mean(large) / statistics.mean(small):.2f} times as long with "
                f"{entries:,} entries as with 50 (mean {statistics.mean(large) * 1e6:.0f} us, "
                f"longest {max(large) * 1e3:.0f} ms)."
            )

    def _fill(self, folder: Path, entries: int) -> list[Callable[[], object]]:
        """A disk hit and a write, in a cache whose bound is this many entries."""
        self.request(folder, PATTERNS[0])
        data = next(folder.glob("*/*.index")).read_bytes()
        store, cache = FileStore(str(folder), sys.maxsize), IndexCache(folder, max_memory=0)
        for _ in range(entries - 1):
            store.put(self._some_name(), data)
        store.max_size = footprint(store.scan())
        return [
            lambda: cache.get_index(PATTERNS[0], self.vocabulary),
            lambda: store.put(self._some_name(), data),
        ]

    def _some_name(self) -> str:
        return f"{self.vocabulary.fingerprint[:16]}-{self.random.randbytes(32).hex()}.index"


def broken_files(folder: Path) -> int:
    store = FileStore(str(folder), sys.maxsize, read_only=True)
    auditor, broken = Auditor(store.get), 0
    for file in store.scan():
        try:
            auditor.check(file.name, store.get(file.name) or b"")
        except FormatError:
            broken += 1
    return broken


def small_vocabulary() -> Vocabulary:
    """With the words that end a string, it has pieces worth sharing, so a kill can meet their file too."""
    letters = string.ascii_lowercase + string.digits + " "
    words = ["".join(parts).encode() for parts in product(letters, letters, ["", '",'])]
    return Vocabulary([b"<eos>", *(bytes([byte]) for byte in range(256)), *words], eos_token_ids=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--damaged", type=int, default=10_000)
    parser.add_argument("--processes", type=int, default=64)
    parser.add_argument("--entries", type=int, default=50_000, help="time this many beside 50; 0 skips it")
    parser.add_argument("--tokenizer", help="a hub name or a path; by default a made-up vocabulary")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    for name in [name for name in os.environ if name.startswith("TOKENDEX_")]:
        del os.environ[name]
    logging.getLogger("tokendex").setLevel(logging.ERROR)
    vocabulary = Vocabulary.from_tokenizer(args.tokenizer) if args.tokenizer else small_vocabulary()
    stress = Stress(vocabulary, args.seed)
    with tempfile.TemporaryDirectory() as scratch:
        stress.request(Path(scratch, "imports"), PATTERNS[0])
        stress.kills(Path(scratch, "kills"), args.kills)
        stress.damage(Path(scratch, "damage"), args.damaged)
        stress.crowd(Path(scratch, "crowd"), args.processes)
        if args.entries:
            stress.compare_sizes(Path(scratch), args.entries)

    counts = stress.counts
    if counts["system calls"]:
        print(f"A kill came before each of the {counts['system calls']} system calls of a cold request.")
    print(f"{counts['kills']:,} kills, {counts['damaged']:,} damaged files, a crowd of {args.processes}:")
    print(
        f"{counts['wrong']} wrong indexes, {counts['failed']} failed requests, "
        f"{counts['broken']} broken files, {counts['leftovers']} leftovers, "
        f"{counts['crowd compiles']} compile"
    )
    faults = sum(counts[fault] for fault in ("wrong", "failed", "broken", "leftovers"))
    return int(faults > 0 or counts["crowd compiles"] != 1)


if __name__ == "__main__":
    sys.exit(main())
