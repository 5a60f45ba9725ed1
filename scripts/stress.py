#!/usr/bin/env python
"""Kill writers, damage files and crowd one cold key, then count what went wrong. Needs `fork`.

Every index that a request gets is compared with one compiled without a cache: its bytes, and its masks along
a walk, which rest on the stored masks. The exit status is 0 only with 0 wrong indexes, 0 failed requests,
0 broken or leftover files, and 1 compile for the crowd.
"""

from __future__ import annotations

import argparse
import logging
import multiprocessing
import os
import pickle
import random
import signal
import string
import sys
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import tokendex
from tokendex import Index, IndexCache, Vocabulary
from tokendex.cache import FileStore, read_entry
from tokendex.cache.admin import Auditor
from tokendex.errors import FormatError


def turn(*keys: str) -> dict[str, Any]:
    """A structure with a tool for each key. Each tool is stored as a part."""
    schemas = [{"type": "object", "properties": {key: {"type": "string"}}, "required": [key]} for key in keys]
    tools = [{"type": "json_schema", "json_schema": schema} for schema in schemas]
    return {"type": "structural_tag", "format": {"type": "sequence", "elements": tools}}


# Each is the end of a function's name, and its first argument.
REQUESTS: dict[str, tuple[str, Any]] = {
    "turn": ("structure_index", turn("city", "note")),
    "phone": ("index", r"[0-9]{3}-[0-9]{4}"),
    "longer phone": ("index", r"[0-9]{3}-[0-9]{5}"),
    "quoted": ("index", r'"[a-z ]{1,20}"'),
    "notes": ("json_index", {"type": "array", "items": {"type": "string"}, "minItems": 1}),
    "brackets": ("grammar_index", 'root ::= "(" root* ")" | [a-f]+'),
    "other turn": ("structure_index", turn("note", "day")),
}
WALK_STEPS = 24
FORK = multiprocessing.get_context("fork")


class Stress:
    def __init__(self, vocabulary: Vocabulary, seed: int) -> None:
        self.pickled, self.random = pickle.dumps(vocabulary), random.Random(seed)
        self.right = {
            name: behaviour(getattr(tokendex, f"compile_{function}")(source, vocabulary))
            for name, (function, source) in REQUESTS.items()
        }
        self.counts: Counter[str] = Counter()

    def request(self, folder: Path, name: str) -> Counter[str]:
        """One look-up with nothing in memory. The patience is long, so that a stuck lock shows."""
        function, source = REQUESTS[name]
        vocabulary = pickle.loads(self.pickled)  # A copy has only the masks that the cache gives it.
        cache, start = IndexCache(folder, lock_timeout=120), time.monotonic()
        try:
            wrong = behaviour(getattr(cache, f"get_{function}")(source, vocabulary)) != self.right[name]
        except Exception:
            logging.exception("A request failed.")
            return Counter(failed=1)
        counts = Counter(failed=time.monotonic() - start >= 120, wrong=wrong, compiles=cache.stats.misses)
        del cache  # It saves the partial masks as it goes.
        return counts

    def kills(self, folder: Path, count: int) -> None:
        """First before each system call of a cold request in turn, then from outside, at random times."""
        start = time.perf_counter()
        self.request(folder, "turn")
        seconds, call, exhausted = time.perf_counter() - start, 0, False
        # One request is always a miss after a kill, because only a write removes what the dead left.
        written = [name for name in REQUESTS if name != "other turn"]
        while self.counts["kills"] < count:
            IndexCache(folder).clear()
            name, call = self.random.choice(written) if exhausted else "turn", call + 1
            writer = FORK.Process(target=self._write, args=(folder, name, None if exhausted else call))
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
            self.counts += self.request(folder, name) + self.request(folder, "other turn")
            self.counts["leftovers"] += len(list(folder.glob("*/work/*")))

    def _write(self, folder: Path, name: str, fatal_call: int | None) -> None:
        calls = 0

        def die_at_the_call(frame: object, event: str, function: Any) -> None:
            nonlocal calls
            if event == "c_call" and function.__module__ in ("posix", "fcntl") and function is not os.fspath:
                calls += 1
                if calls == fatal_call:
                    os.kill(os.getpid(), signal.SIGKILL)

        if fatal_call is not None:
            sys.setprofile(die_at_the_call)
            self.request(folder, name)
            sys.setprofile(None)
        while fatal_call is None:
            self.request(folder, name)
            IndexCache(folder).clear()

    def damage(self, folder: Path, count: int) -> None:
        """The request that needs a damaged file must replace it, and the next request must hit."""
        uses: list[tuple[Path, Path, str]] = []  # Each file, with the entry and the request that made it.
        for name in REQUESTS:
            self.request(folder, name)
            files = sorted(set(folder.glob("*/*.*")) - {file for file, _, _ in uses})
            (entry,) = (file for file in files if file.suffix == ".index")
            uses += [(file, entry, name) for file in files]
        store = FileStore(str(folder), sys.maxsize, read_only=True)
        while self.counts["damaged"] < count:
            (file, entry, name), (other, _, _) = self.random.sample(uses, 2)
            if (damaged := self._spoil(sound := file.read_bytes(), other.read_bytes())) == sound:
                continue
            if file == entry and lacks_only_masks(file.name, sound, damaged):
                continue  # So it is while they are appended, and that is no damage.
            if file.suffix in (".part", ".vocabulary"):  # A hit reads neither.
                entry.unlink()
            file.write_bytes(damaged)
            first, second = self.request(folder, name), self.request(folder, name)
            self.counts += first + second + Counter(["damaged", file.suffix])
            compiles = first["compiles"], second["compiles"]
            self.counts["broken"] += compiles != (file.suffix != ".pieces", 0) or is_broken(store, file.name)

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
            results.put(self.request(folder, "turn"))

        processes = [FORK.Process(target=ask) for _ in range(count)]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
            outcome = Counter(failed=1) if process.exitcode else results.get()
            self.counts += outcome + Counter({"crowd compiles": outcome["compiles"]})


def behaviour(index: Index) -> list[bytes]:
    rng, matcher, seen = random.Random(0), index.matcher(), [index.to_bytes()]
    mask = np.empty(-(-len(index.vocabulary) // 32), np.int32)
    for _ in range(WALK_STEPS):
        matcher.fill_bitmask(mask)
        seen.append(mask.tobytes())
        allowed = np.unpackbits(mask.view(np.uint8), bitorder="little").nonzero()[0]
        matcher.advance(allowed[rng.randrange(len(allowed))])
    return seen


def lacks_only_masks(name: str, sound: bytes, damaged: bytes) -> bool:
    index = bytes(read_entry(name, sound).payload)
    return len(damaged) < len(sound) and damaged.startswith(sound[: sound.index(index) + len(index)])


def is_broken(store: FileStore, name: str) -> bool:
    try:
        Auditor(store.get).check(name, store.get(name) or b"")
    except FormatError:
        return True
    return False


def broken_files(folder: Path) -> int:
    store = FileStore(str(folder), sys.maxsize, read_only=True)
    return sum(is_broken(store, file.name) for file in store.scan())


def small_vocabulary() -> Vocabulary:
    """With the words that end a string, it has masks worth sharing, so a kill can meet their file too."""
    letters = string.ascii_lowercase + string.digits + " "
    words = ["".join(parts).encode() for parts in product(letters, letters, ["", '",'])]
    return Vocabulary([b"<eos>", *(bytes([byte]) for byte in range(256)), *words], eos_token_ids=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--damaged", type=int, default=10_000)
    parser.add_argument("--processes", type=int, default=64)
    parser.add_argument("--tokenizer", help="a hub name or a path; by default a made-up vocabulary")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    for name in [name for name in os.environ if name.startswith("TOKENDEX_")]:
        del os.environ[name]
    logging.getLogger("tokendex").setLevel(logging.ERROR)
    vocabulary = Vocabulary.from_tokenizer(args.tokenizer) if args.tokenizer else small_vocabulary()
    stress = Stress(vocabulary, args.seed)
    with tempfile.TemporaryDirectory() as scratch:
        stress.request(Path(scratch, "imports"), "turn")
        stress.kills(Path(scratch, "kills"), args.kills)
        stress.damage(Path(scratch, "damage"), args.damaged)
        stress.crowd(Path(scratch, "crowd"), args.processes)

    counts = stress.counts
    if counts["system calls"]:
        print(f"A kill came before each of the {counts['system calls']} system calls of a cold request.")
    kinds = [f"{counts[suffix]:,} {suffix}" for suffix in sorted(counts) if suffix.startswith(".")]
    print(f"The damaged files were {', '.join(kinds)}.")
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
