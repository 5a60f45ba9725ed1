"""A shared store, kept at arm's length: whatever it does, it costs a request one short wait."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from tokendex.cache.faults import warn_once
from tokendex.cache.stores import Store
from tokendex.concurrency import PerProcess

T = TypeVar("T")
REST_SECONDS = 30


class SharedStore(PerProcess):
    """Neither `get` nor `put` raises. After a fault, the store is left alone for `REST_SECONDS`."""

    def __init__(self, target: str | Store, timeout: float) -> None:
        self._target, self._timeout = target, timeout
        self._resting_until = 0.0
        self.label = describe(target)
        self.fault = ""  # the last one, in a few words
        super().__init__()

    def _start(self) -> None:
        self._store = None if isinstance(self._target, str) else self._target

    def get(self, name: str) -> bytes | None:
        def read(store: Store) -> bytes | None:
            data = store.get(name)
            return None if data is None else bytes(memoryview(data))

        return self._call(read)

    def put(self, name: str, data: bytes) -> bool:
        def write(store: Store) -> bool:
            store.put(name, data)
            return True

        return bool(self._call(write))

    def _call(self, action: Callable[[Store], T]) -> T | None:
        if time.monotonic() < self._resting_until:
            return None
        try:
            if self._store is None:
                self._store = open_store(str(self._target), self._timeout)
            store = self._store
            return _within(self._timeout, lambda: action(store))
        except Exception as error:
            self._resting_until = time.monotonic() + REST_SECONDS
            self.fault = _without_secrets(error)
            warn_once(
                (self.label, self.fault),
                f"The shared store {self.label} failed ({self.fault}). "
                f"Each such fault leaves it alone for {REST_SECONDS} s.",
            )
            return None


def open_store(url: str, timeout: float) -> Store:
    if url.startswith("diskcache:"):
        from tokendex.cache.stores.diskcache import DiskcacheStore

        return DiskcacheStore(url, timeout)
    from tokendex.cache.stores.redis import RedisStore

    return RedisStore(url, timeout)


def describe(target: str | Store) -> str:
    """A store's name for logs. Of a URL, only what cannot be a password is kept."""
    if not isinstance(target, str):
        return type(target).__name__
    scheme, _, rest = target.partition("://")
    if scheme == "diskcache":
        return target
    credentials, _, address = rest.rpartition("@")
    plain = re.fullmatch(r"((?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?(?:/\d*)?|/[\w./-]+)(\?.*)?", address)
    return f"{scheme}://{plain[1] if plain and '?' not in credentials else '...'}"


def _without_secrets(error: Exception) -> str:
    """Never the error's own words: a client may quote the URL, and a server may echo the password."""
    if isinstance(error, ModuleNotFoundError) and error.name in ("redis", "diskcache"):
        return f"it needs `pip install {error.name}`"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return type(error).__name__


def _within(seconds: float, action: Callable[[], T]) -> T:
    """A socket's time-out bounds neither a name look-up nor a reply that trickles in. A thread's does."""
    outcome: dict[str, Any] = {}

    def run() -> None:
        try:
            outcome["value"] = action()
        except Exception as error:
            outcome["error"] = error

    thread = threading.Thread(target=run, name="tokendex-shared-store", daemon=True)
    thread.start()
    thread.join(seconds)
    if "value" not in outcome:
        raise outcome.get("error") or TimeoutError
    value: T = outcome["value"]
    return value
