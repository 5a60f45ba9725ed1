"""Locks that only avoid double work. They die with their process, and nothing relies on them."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from tokendex.cache.faults import reason, warn_once
from tokendex.concurrency import PerProcess

# Importing `filelock` would give the whole process an audit hook.
if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

T = TypeVar("T")
# After so many time-outs a waiter needs no claim: some file systems refuse every lock as if it were held.
_MOST_TIME_OUTS = 4

BINARY = getattr(os, "O_BINARY", 0)
# Without this, opening a named pipe that lies where a file should would wait for ever.
NO_WAIT = getattr(os, "O_NONBLOCK", 0)
# A link in a directory that others can write to must not lead our writes out of it.
NO_LINKS = getattr(os, "O_NOFOLLOW", 0)


class SingleFlight(PerProcess):
    """Of the threads and processes that want one entry, one makes it. With any patience, the rest wait."""

    def __init__(
        self, patience: float, claim: Callable[[str], contextlib.AbstractContextManager[bool]] | None
    ) -> None:
        self._patience, self._claim_among_processes = patience, claim
        super().__init__()

    def _start(self) -> None:
        self._claimed: dict[str, object] = {}

    @contextlib.contextmanager
    def turn(self, name: str, look: Callable[[], T | None]) -> Iterator[T | None]:
        """Wait until `look` finds it, or else until it is ours to make, which gives None."""
        start = time.monotonic()
        while True:
            waited = time.monotonic() - start
            # A holder that hangs keeps its claim. Those who lose patience contend for the next one.
            time_outs = int(waited / self._patience) if self._patience else _MOST_TIME_OUTS
            with self._claim(f"{name}.{time_outs}") as ours:
                found = look()
                if found is not None or ours or time_outs >= _MOST_TIME_OUTS:
                    yield found
                    return
            time.sleep(min(0.001 + waited / 8, 0.05))

    @contextlib.contextmanager
    def _claim(self, name: str) -> Iterator[bool]:
        claimed, mine = self._claimed, object()
        if claimed.setdefault(name, mine) is not mine:
            yield False
            return
        try:
            claim = self._claim_among_processes
            with claim(name) if claim else contextlib.nullcontext(True) as ours:
                yield ours
        finally:
            del claimed[name]


class _Descriptors(PerProcess):
    """The locked descriptors. A forked child closes its copies, or it would hold its parent's locks."""

    def __init__(self) -> None:
        self._open: dict[object, int] = {}
        super().__init__()

    def _start(self) -> None:
        while self._open:
            with contextlib.suppress(OSError):
                os.close(self._open.popitem()[1])

    @contextlib.contextmanager
    def opened(self, path: str, flags: int) -> Iterator[int]:
        ticket = object()
        self._open[ticket] = descriptor = os.open(path, flags | BINARY | NO_WAIT | NO_LINKS, 0o666)
        try:
            yield descriptor
        finally:
            if self._open.pop(ticket, None) is not None:
                os.close(descriptor)


opened = _Descriptors().opened


def try_lock(descriptor: int) -> bool | None:
    """Whether the lock was free and is now ours until the descriptor closes. None if there are no locks."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        warn_once(
            "no locks",
            f"The cache's file system has no locks ({reason(error)}), so processes may repeat a compile.",
        )
        return None
    return True


@contextlib.contextmanager
def file_claim(path: str) -> Iterator[bool]:
    """Yield False if another holds this claim. Where none can be made, it is everyone's."""
    with contextlib.ExitStack() as stack:
        try:
            try:
                descriptor = stack.enter_context(opened(path, os.O_RDWR | os.O_CREAT))
            except PermissionError:  # The file may be another user's. Reading it is enough to lock it.
                descriptor = stack.enter_context(opened(path, os.O_RDONLY))
        except OSError:
            ours = True
        else:
            # A holder removes the file as it leaves, and a lock on a removed file excludes nobody.
            ours = try_lock(descriptor) is not False and _is_at(descriptor, path)
            if ours:
                stack.callback(remove_quietly, path)
        yield ours


def _is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError:
        return False


def remove_quietly(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
