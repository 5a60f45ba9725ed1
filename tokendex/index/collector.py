"""Keep Python's cycle collector out of a compile.

A large schema makes enough objects to start a full collection, which stops every thread for as long as the
process's whole heap takes. They form no cycles, so there is nothing to collect.
"""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

from tokendex.concurrency import at_fork

_is_paused = False


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Of compiles that overlap, only the first pauses it. So a stream of them cannot keep it off."""
    global _is_paused
    if not gc.isenabled():
        yield
        return
    try:
        _is_paused = True
        gc.disable()
        yield
    finally:
        gc.enable()
        _is_paused = False


def _resume_in_child() -> None:
    global _is_paused
    if _is_paused:  # The thread that paused it may not exist here.
        _is_paused = False
        gc.enable()


at_fork(after_in_child=_resume_in_child)
