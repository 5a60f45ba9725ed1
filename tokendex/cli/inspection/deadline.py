"""A bound on the time of a search through an index. On an ambiguous grammar, one step has no usual cost."""

from __future__ import annotations

import time

from tokendex.errors import LimitError

_SECONDS = 10  # Of the processor, so that a busy machine shows no less than an idle one.


class Deadline:
    def __init__(self, share: float = 1.0) -> None:
        self._end = time.process_time() + share * _SECONDS

    def check(self) -> None:
        """Raises what a step that is too costly does, so that a search handles the two alike."""
        if time.process_time() > self._end:
            raise LimitError("The search through the index takes too long.")
