"""Locks that only avoid double work. They die with their process, and nothing relies on them."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Callable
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

    def __init__(self, patience: float, claim: Callable[[str], Claim] | None) -> None:
        self._patience, self._claim_among_processes = patience, claim
        super().__init__()

    def _start(self) -> None:
        self._claimed: dict[str, object] = {}

    def run(self, name: str, look: Callable[[], T | None], make: Callable[[Claim | None], T]) -> T:
        """Wait until `look` finds it, or else until it is ours to `make`."""
        start, mine, claim_file = time.monotonic(), object(), self._claim_among_processes
        while True:
            waited, claimed, claim = time.monotonic() - start, self._claimed, None
            # A holder that hangs keeps its claim. Those who lose patience contend for the next one.
            time_outs = int(waited / self._patience) if self._patience else _MOST_TIME_OUTS
            turn = f"{name}.{time_outs}"
            try:
                if (ours := claimed.setdefault(turn, mine) is mine) and claim_file:
                    ours = (claim := claim_file(turn)).is_ours
                if (found := look()) is not None:
                    return found
                if ours or time_outs >= _MOST_TIME_OUTS:
                    return make(claim)
            finally:
                if claim is not None:
                    claim.close()
                if claimed.get(turn) is mine:
                    del claimed[turn]
            time.sleep(min(0.001 + waited / 8, 0.05))


class Claim:
    """A locked file. It `is_ours` unless another holds it; where none can be made, it is everyone's."""

    def __init__(self, path: str, make_folder: Callable[[], None]) -> None:
        self._path, self.is_ours, self._is_blank = path, True, False
        try:
            self._file: Descriptor | None = self._open(make_folder)
        except OSError:
            self._file = None
        else:
            # A holder removes the file as it leaves, and a lock on a removed file excludes nobody.
            is_locked = try_lock(self._file.number)
            self.is_ours = is_locked is not False and _is_at(self._file.number, path)
            self._is_blank &= self.is_ours and is_locked is True
        self._must_remove = self.is_ours and self._file is not None

    def _open(self, make_folder: Callable[[], None]) -> Descriptor:
        try:
            file = Descriptor(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        except FileNotFoundError:
            make_folder()
        except FileExistsError:
            pass
        else:
            self._is_blank = True
            return file
        try:
            return Descriptor(self._path, os.O_RDWR | os.O_CREAT)
        except PermissionError:  # The file may be another user's. Reading it is enough to lock it.
            return Descriptor(self._path, os.O_RDONLY)

    def become(self, path: str, data: bytes) -> bool:
        """Whether its file is now this one. To make another file is much of a small miss's time."""
        if not self._is_blank or self._file is None or os.name == "nt":  # Windows renames only closed files.
            return False
        self._is_blank = False
        self._file.write(data)
        try:
            os.replace(self._path, path)
        except OSError:  # Some mounts rename no open file either, or the cache has been removed.
            return False
        self._must_remove = False
        self._file.close()  # NFS may report a failed write only now.
        return True

    def close(self) -> None:
        if self._must_remove:
            remove_quietly(self._path)
        if self._file is not None:
            with contextlib.suppress(OSError):
                self._file.close()


class Descriptor:
    """One that may be locked. A forked child closes its copies, or it would hold its parent's locks."""

    __slots__ = ("number",)

    def __init__(self, path: str, flags: int) -> None:
        self.number = os.open(path, flags | BINARY | NO_WAIT | NO_LINKS, 0o666)
        _open.add(self)

    def write(self, data: bytes) -> None:
        left = memoryview(data)
        while left:
            left = left[os.write(self.number, left) :]

    def close(self, *_: object) -> None:
        if self in _open:
            _open.remove(self)
            os.close(self.number)

    def __enter__(self) -> Descriptor:
        return self

    __exit__ = close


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


def _is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError:
        return False


def remove_quietly(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
