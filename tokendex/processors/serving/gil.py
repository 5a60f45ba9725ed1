"""Keep a server's main thread running while another thread compiles."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

_SWITCH_INTERVAL = 20e-6

_lock = threading.Lock()
_compiles = 0
_usual_interval = sys.getswitchinterval()


@contextlib.contextmanager
def sharing_the_gil() -> Iterator[None]:
    """Hand the GIL over at once, for as long as any thread is in here.

    The front ends are Python. A model's step gives the GIL up at every tensor operation, and an event loop at
    every socket call. With Python's usual 5 ms before each gets it back, both would all but stop.
    """
    global _compiles, _usual_interval
    with _lock:
        if not _compiles:
            _usual_interval = sys.getswitchinterval()
            sys.setswitchinterval(min(_SWITCH_INTERVAL, _usual_interval))
        _compiles += 1
    try:
        yield
    finally:
        with _lock:
            _compiles -= 1
            if not _compiles:
                sys.setswitchinterval(_usual_interval)
