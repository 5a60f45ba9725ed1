"""A shared store, kept at arm's length: whatever it does, no call to it raises or takes long."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from tokendex.cache.faults import causes, warn_once
from tokendex.cache.stores import Store, StoreFault
from tokendex.concurrency import PerProcess, in_daemon_thread

T = TypeVar("T")
REST_SECONDS = 30
# More threads wait their turn, which is no fault of the store's, so their time-outs have not begun.
MOST_CALLS = 32


class SharedStore(PerProcess):
    """After a fault it is left alone for `REST_SECONDS`. A failed write stops only writes: it may be full."""

    def __init__(
        self, target: str | Store, timeout: float, on_fault: Callable[[], None], *, read_only: bool
    ) -> None:
        self._target, self._timeout, self._on_fault, self._read_only = target, timeout, on_fault, read_only
        self._resting_until = {"read": 0.0, "write": 0.0}
        self.label = describe(target)
        self.fault = ""  # the last one, in a few words
        super().__init__()

    def _start(self) -> None:
        self._store = None if isinstance(self._target, str) else self._target
        self._opening, self._turns = threading.RLock(), threading.Semaphore(MOST_CALLS)

    def get(self, name: str) -> bytes | None:
        def read(store: Store) -> bytes | None:
            data = store.get(name)
            return None if data is None else bytes(memoryview(data))

        return self._call("read", read)

    def put(self, name: str, data: bytes) -> bool:
        def write(store: Store) -> bool:
            store.put(name, data)
            return True

        return not self._read_only and bool(self._call("write", write))

    def report_damage(self, name: str, cause: str) -> None:
        self._on_fault()
        message = f"Cannot use {name} from {self.label}: {cause}. Such an entry counts as a miss."
        warn_once((self.label, "damage"), message)

    def _call(self, verb: str, action: Callable[[Store], T]) -> T | None:
        with self._turns:
            if time.monotonic() < max(self._resting_until["read"], self._resting_until[verb]):
                return None
            try:
                store = self._opened()
                return in_daemon_thread(lambda: action(store)).result(self._timeout)
            except Exception as error:
                self._resting_until[verb] = time.monotonic() + REST_SECONDS
                self.fault = fault = _without_secrets(error)
        self._on_fault()
        paused = "Reads go on, and writes pause" if verb == "write" else "It is left alone"
        warn_once(
            (self.label, verb, fault),
            f"Cannot {verb} the shared store {self.label}: {fault}. {paused} for {REST_SECONDS} s each time.",
        )
        return None

    def _opened(self) -> Store:
        with self._opening:
            if self._store is None:
                self._store = open_store(str(self._target), self._timeout, read_only=self._read_only)
            return self._store


def open_store(url: str, timeout: float, *, read_only: bool = False) -> Store:
    """It does not connect yet."""
    if url.startswith("diskcache:"):
        from tokendex.cache.stores.diskcache import DiskcacheStore

        return DiskcacheStore(url, timeout, read_only=read_only)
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
    host = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?"
    server = rf"{host}(?:,{host})*/[\w.-]+" if scheme.endswith("+sentinel") else host
    plain = re.fullmatch(rf"({server}(?:/\d*)?|/[\w./-]+)(\?.*)?", address)
    return f"{scheme}://{plain[1] if plain and '?' not in credentials else '...'}"


def _without_secrets(error: Exception) -> str:
    """Only our stores know their passwords, and so which of a client's words may be passed on."""
    if isinstance(error, ModuleNotFoundError) and error.name in ("redis", "diskcache"):
        return f"it needs `pip install {error.name}`"
    for cause in causes(error):  # A client wraps the error of the socket in its own.
        if isinstance(cause, OSError) and (words := _of_the_network(cause)):
            return words
    return str(error) if isinstance(error, StoreFault) else type(error).__name__


def _of_the_network(error: OSError) -> str | None:
    if (ssl := sys.modules.get("ssl")) and isinstance(error, ssl.SSLError):
        if isinstance(error, ssl.SSLCertVerificationError):
            why = error.verify_message.rstrip(".")
            return f"its TLS certificate is refused ({why}); check the URL's host and ssl_ca_certs"
        why = getattr(error, "reason", None) or type(error).__name__
        return f"TLS failed ({why}); check that the port speaks TLS, and the URL's ssl_certfile"
    if isinstance(error, TimeoutError):
        return "it did not answer in time; check the server and the URL's scheme, or raise shared_timeout"
    if (socket := sys.modules.get("socket")) and isinstance(error, socket.gaierror):
        return "its host's name is unknown; check the URL"
    return f"{os.strerror(error.errno)}; check the URL and the store" if error.errno else None
