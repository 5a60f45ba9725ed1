"""One request's matcher: its budget, whether it was cut, and what becomes of a step that is too costly."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokendex.errors import LimitError
from tokendex.index import Index
from tokendex.processors import for_client


@dataclass(frozen=True)
class Constraint:
    index: Index
    least_budget: int | None  # None where the operator wants no budget.


class Generation:
    """No method raises for what a request did, since that would stop the whole batch."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self.matcher = constraint.index.matcher()
        self.taken = 0
        self.terminated = False
        self.failure: str | None = None  # Why a step was too costly, for the client.
        self._failed_masks: set[int] = set()  # Their places. One after a draft may never be reached.
        self._eos_token_ids = frozenset(constraint.index.vocabulary.eos_token_ids)

    def begin(self, tokens_left: int, sampled: Sequence[int] = ()) -> None:
        """Set the budget, before the first token. `sampled` are first tokens that no mask has steered.

        A budget below the least would start a search of seconds, on the batch's thread. There is then none.
        Nor is one token a budget: a prefill server is given that, and another server writes the rest.
        """
        index, least = self.constraint.index, self.constraint.least_budget
        if least is None:
            return
        if tokens_left >= max(least, 2):
            with contextlib.suppress(LimitError):
                self.matcher = index.matcher(tokens_left)
                if self.count_allowed(sampled) == len(sampled):
                    return
        self.matcher = index.matcher()

    def advance(self, token: int) -> bool:
        if token in self._eos_token_ids and self.taken in self._failed_masks:
            return False
        try:
            if not self.matcher.advance(token):
                return False
        except LimitError as error:
            self.failure = for_client(error)
            return False
        self.taken += 1
        self.terminated = token in self._eos_token_ids
        return True

    def advance_all(self, tokens: Sequence[int]) -> bool:
        """All of them up to an EOS, or none."""
        before = self.taken
        for token in tokens:
            if self.terminated:
                break
            if not self.advance(token):
                self.rollback(self.taken - before)
                return False
        return True

    def count_allowed(self, tokens: Sequence[int]) -> int:
        """How many are allowed in turn, up to an EOS. Nothing changes."""
        before = self.taken
        for token in tokens:
            if self.terminated or not self.advance(token):
                break
        count = self.taken - before
        self.rollback(count)
        return count

    def rollback(self, count: int) -> None:
        if count := min(count, self.taken):
            self.matcher.rollback(count)
            self.taken -= count
            self.terminated = False

    def is_cut(self, places: Iterable[int] = (0,)) -> bool:
        """Whether the budget closed the answer, or it is a match at none of these places from its end.

        An output that ended within its thought has no answer to cut.
        """
        if not self.taken:
            return False
        with contextlib.suppress(LimitError):
            for back in places:
                if back <= self.taken:
                    earlier = self.matcher.copy()
                    earlier.rollback(back)
                    if earlier.is_accepting():
                        return self.matcher.was_cut()
        return True

    def fill(self, row: NDArray[np.int32]) -> None:
        try:
            self.matcher.fill_bitmask(row)
            self._failed_masks.discard(self.taken)
        except LimitError as error:
            # Only an EOS is left. `advance` refuses it even after a match, so the request fails.
            self._failed_masks.add(self.taken)
            self.failure = for_client(error)
            row[:] = 0
            for token in self._eos_token_ids:
                row.view(np.uint32)[token >> 5] |= np.uint32(1 << (token & 31))
