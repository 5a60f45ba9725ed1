"""Locks that only avoid double work. They die with their process, and nothing relies on them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from tokendex.cache.faults import reason, warn_once
from tokendex.concurrency import PerProcess

BINARY = getattr(os, "O_BINARY", 0)
# Without this, opening a named pipe that lies where a file should would wait for ever.
NO_WAIT = getattr(os, "O_NONBLOCK", 0)
# A link in a directory that others can write to must not lead our writes out of it.
NO_LINKS = getattr(os, "O_NOFOLLOW", 0)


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
        from filelock import lock_descriptor

        return lock_descriptor(descriptor, blocking=False)
    except (OSError, ImportError) as error:
        warn_once(
            "no locks",
            f"The cache's file system has no locks ({reason(error)}), so processes may repeat a compile.",
        )
        return None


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
