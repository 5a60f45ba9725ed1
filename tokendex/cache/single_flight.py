"""Of the threads and processes that want one entry, one makes it while the others wait."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from tokendex.concurrency import PerProcess

T = TypeVar("T")
# After so many time-outs a waiter needs no claim: some file systems refuse every lock as if it were held.
_MOST_TIME_OUTS = 4


class SingleFlight(PerProcess):
    """With a patience of 0 seconds, nobody waits."""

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
