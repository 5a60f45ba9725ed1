"""Locks that only avoid double work. They die with their process, and nothing relies on them."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import TypeVar

from tokendex.cache.faults import reason, warn_once
from tokendex.concurrency import PerProcess, at_fork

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
        start, mine, claim_file = time.monotonic(), object(), self._claim_among_processes
        while True:
            waited, claimed = time.monotonic() - start, self._claimed
            # A holder that hangs keeps its claim. Those who lose patience contend for the next one.
            time_outs = int(waited / self._patience) if self._patience else _MOST_TIME_OUTS
            claim = f"{name}.{time_outs}"
            is_first = claimed.setdefault(claim, mine) is mine
            try:
                with claim_file(claim) if is_first and claim_file else nullcontext(is_first) as ours:
                    found = look()
                    if found is not None or ours or time_outs >= _MOST_TIME_OUTS:
                        yield found
                        return
            finally:
                if is_first:
                    del claimed[claim]
            time.sleep(min(0.001 + waited / 8, 0.05))


class Descriptor:
    """One that may be locked. A forked child closes its copies, or it would hold its parent's locks."""

    __slots__ = ("number",)

    def __init__(self, path: str, flags: int) -> None:
        self.number = os.open(path, flags | BINARY | NO_WAIT | NO_LINKS, 0o666)
        _open.add(self)

    def __enter__(self) -> int:
        return self.number

    def __exit__(self, *_: object) -> None:
        if self in _open:
            _open.remove(self)
            os.close(self.number)


def _close_all() -> None:
    while _open:
        with contextlib.suppress(OSError):
            os.close(_open.pop().number)


_open: set[Descriptor] = set()
at_fork(after_in_child=_close_all)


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
def file_claim(path: str, make_folder: Callable[[], None]) -> Iterator[bool]:
    """Yield False if another holds this claim. Where none can be made, it is everyone's."""
    if (file := _open_claim(path, make_folder)) is None:
        yield True
        return
    with file as descriptor:
        # A holder removes the file as it leaves, and a lock on a removed file excludes nobody.
        ours = try_lock(descriptor) is not False and _is_at(descriptor, path)
        try:
            yield ours
        finally:
            if ours:
                remove_quietly(path)


def _open_claim(path: str, make_folder: Callable[[], None]) -> Descriptor | None:
    try:
        try:
            return Descriptor(path, os.O_RDWR | os.O_CREAT)
        except PermissionError:  # The file may be another user's. Reading it is enough to lock it.
            return Descriptor(path, os.O_RDONLY)
        except FileNotFoundError:
            make_folder()
            return Descriptor(path, os.O_RDWR | os.O_CREAT)
    except OSError:
        return None


def _is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError:
        return False


def remove_quietly(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
