"""What a process holds: bounded in bytes, least recently used out first."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from tokendex.concurrency import PerProcess

T = TypeVar("T")


class Memory(PerProcess, Generic[T]):
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._held: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        super().__init__()

    def _start(self) -> None:
        self._lock = threading.RLock()  # A signal handler may look up an index while its thread holds this.
        self._bytes = sum(size for _, size in self._held.values())

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if (held := self._held.get(key)) is None:
                return None
            self._held.move_to_end(key)
            return held[0]

    def put(self, key: Hashable, value: T, size: int) -> None:
        if size > self._max_bytes:
            return
        held = value, size
        with self._lock:
            if self._held.setdefault(key, held) is held:
                self._bytes += size
            while self._bytes > self._max_bytes:
                self._bytes -= self._held.popitem(last=False)[1][1]

    def values(self) -> list[T]:
        """The most recently used first."""
        with self._lock:
            return [value for value, _ in reversed(self._held.values())]

    def clear(self) -> None:
        with self._lock:
            self._held.clear()
            self._bytes = 0
