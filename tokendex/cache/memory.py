"""The indexes that a process holds: bounded in bytes, least recently used out first."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable

from tokendex.cache.forks import PerProcess
from tokendex.index import Index

# An index, the name of its entry on disk, and its size.
Held = tuple[Index, str, int]


class Memory(PerProcess):
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._held: OrderedDict[Hashable, Held] = OrderedDict()
        super().__init__()

    def _start(self) -> None:
        self._lock = threading.RLock()  # A signal handler may look up an index while its thread holds this.
        self._bytes = sum(size for _, _, size in self._held.values())

    def get(self, key: Hashable) -> Held | None:
        with self._lock:
            held = self._held.get(key)
            if held is not None:
                self._held.move_to_end(key)
            return held

    def put(self, key: Hashable, index: Index, name: str, size: int) -> None:
        if size > self._max_bytes:
            return
        held = index, name, size
        with self._lock:
            if self._held.setdefault(key, held) is held:
                self._bytes += size
            while self._bytes > self._max_bytes:
                self._bytes -= self._held.popitem(last=False)[1][2]

    def clear(self) -> None:
        with self._lock:
            self._held.clear()
            self._bytes = 0
