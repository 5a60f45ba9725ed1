"""Counts of look-ups, in this process and added up across processes."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tokendex.cache.stores.files import FileStore
from tokendex.concurrency import PerProcess

# The places of the counts: in memory, in a line of the file, and among the fields of `Stats`.
MEMORY, DISK, SHARED, MISS, _SAVED_NS, _FAILED, _COMPILING_NS, _EVICTED, _FAULTS = _PLACES = range(9)
OUTCOMES = ("memory", "disk", "shared", "miss")

# Processes append lines of counts to the first file. When it is full, it becomes the second.
COUNTER_FILES = _CURRENT, _PREVIOUS = "counters", "counters.previous"
_FULL_BYTES = 4096
_FLUSH_SECONDS = 1.0


@dataclass(frozen=True)
class Stats:
    """How look-ups ended. A miss is a compile that gave an index."""

    memory_hits: int = 0
    disk_hits: int = 0
    shared_hits: int = 0
    misses: int = 0
    seconds_saved: float = 0.0  # what the disk hits and the shared hits once took to compile
    failed_compiles: int = 0
    seconds_compiling: float = 0.0  # in failed compiles too
    evictions: int = 0  # files that left the directory to keep it within its bound
    store_faults: int = 0  # failed reads and writes, of the directory and of the shared store

    def __setstate__(self, state: dict[str, Any] | list[Any]) -> None:
        if isinstance(state, list):
            from tokendex.migrations.states import by_name

            state = by_name(self, state)
        vars(self).update(state)

    @property
    def hits(self) -> int:
        return self.memory_hits + self.disk_hits + self.shared_hits


class Counters(PerProcess):
    """Hits are counted in memory. They reach the disk once a second at most, with each miss, and at exit."""

    def __init__(self, store: FileStore | None) -> None:
        self._store = None if store is None or store.read_only else store
        self.at_exit: Callable[[], object] = lambda: None  # The owner's finalizer, which flushes.
        super().__init__()

    def _start(self) -> None:
        self._lock = threading.RLock()  # reentrant, for signal handlers
        self._counts = [0] * len(_PLACES)
        self._flushed = [0] * len(_PLACES)
        self._used: dict[str, None] = {}  # entries served from memory since the last flush, oldest first
        self._flush_at = 0.0

    @property
    def stats(self) -> Stats:
        with self._lock:
            return _as_stats(self._counts)

    def count(self, outcome: int, name: str, saved_ns: int = 0) -> None:
        with self._lock:
            self._counts[outcome] += 1
            self._counts[_SAVED_NS] += saved_ns
            if outcome == MEMORY:
                self._used.pop(name, None)
                self._used[name] = None
        if outcome > DISK or time.monotonic() >= self._flush_at:
            self.flush()

    def count_compile(self, nanoseconds: int, *, failed: bool = False) -> None:
        self._add(_COMPILING_NS, nanoseconds)
        if failed:
            self._add(_FAILED, 1)
            self.flush()

    def count_evictions(self, files: int) -> None:
        self._add(_EVICTED, files)

    def count_fault(self) -> None:
        self._add(_FAULTS, 1)

    def _add(self, place: int, amount: int) -> None:
        with self._lock:
            self._counts[place] += amount

    def mark_used(self) -> None:
        """Tell the disk which of its entries memory has served."""
        with self._lock:
            used, self._used = self._used, {}
        if self._store is not None:
            for name in used:
                self._store.touch(name)

    def flush(self) -> None:
        self.mark_used()
        with self._lock:
            first, self._flush_at = not self._flush_at, time.monotonic() + _FLUSH_SECONDS
            new = [count - flushed for count, flushed in zip(self._counts, self._flushed, strict=True)]
            self._flushed = self._counts.copy()
        if self._store is None:
            return
        if first and (workers := sys.modules.get("multiprocessing.util")):
            # A forked worker leaves through `os._exit`, which runs these and no `atexit` function.
            workers.Finalize(self, self.at_exit, exitpriority=0)
        with contextlib.suppress(OSError):
            if any(new) and self._store.append(_CURRENT, _line(new)) > _FULL_BYTES:
                _fold(self._store)


def read_totals(store: FileStore) -> Stats:
    return _as_stats(_add_up(store, *COUNTER_FILES))


def _fold(store: FileStore) -> None:
    """Only the previous file is summed into one line: a slow writer may still have the current one open."""
    with store.chore("counters") as claim:
        if claim.is_ours and (store.size_of(_CURRENT) or 0) > _FULL_BYTES:
            total = _add_up(store, _PREVIOUS)
            os.replace(store.root + _CURRENT, store.root + _PREVIOUS)
            store.append(_CURRENT, _line(total))


def _line(counts: list[int]) -> bytes:
    # The first line break ends whatever a full disk or a crash left unfinished. 0.1 reads to the first ";".
    return b"\n%d %d %d %d %d;%d %d %d %d;" % tuple(counts)


def _add_up(store: FileStore, *names: str) -> list[int]:
    text = b"\n".join(store.get(name, touch=False) or b"" for name in names)
    first, later = (b" ".join([rb"(\d{1,24})"] * count) for count in (5, 4))
    lines = re.findall(rb"\n%b;(?:%b;)?" % (first, later), text)
    return [sum(int(line[place] or 0) for line in lines) for place in _PLACES]


def _as_stats(counts: list[int]) -> Stats:
    numbers: list[Any] = [*counts]
    numbers[_SAVED_NS] /= 1e9
    numbers[_COMPILING_NS] /= 1e9
    return Stats(*numbers)
