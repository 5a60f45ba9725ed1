"""A generation that never changes, and that pickles in little room beside those before it."""

from __future__ import annotations

import copy
import functools
from typing import Any

from tokendex.generation import Generation, Mask


class Trail:
    """A processor remembers every step. Bare generations would each pickle and replay all their tokens."""

    __slots__ = ("_previous", "_token", "generation", "is_allowed")

    def __init__(self, generation: Generation, previous: Trail | None = None, token: int = 0) -> None:
        self.generation = generation  # Nobody advances it.
        self.is_allowed = True  # Its last token.
        self._previous, self._token = previous, token

    def after(self, token: int) -> Trail:
        generation = self.generation.copy()
        generation.failure = None
        trail = Trail(generation, self, token)
        trail.is_allowed = generation.follow(token) or generation.failure is not None
        return trail

    def mask(self) -> Mask:
        """A step that cost too much raises only here, once its sequence is remembered.

        llama.cpp goes on after an error, and an unknown sequence would begin a second match.
        """
        if self.generation.failure:
            raise copy.copy(self.generation.failure)  # A traceback would keep its frames alive.
        return self.generation.mask()

    def __deepcopy__(self, memo: object) -> Trail:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # It goes back by the lowest bit of its count, so that pickle recurses only once for each bit.
        trail, tokens, count = self, list[int](), self.generation.taken
        while trail._previous is not None and len(tokens) < count & -count:
            tokens.append(trail._token)
            trail = trail._previous
        if not tokens:
            return Trail, (self.generation,)
        return functools.reduce, (Trail.after, tokens[::-1], trail)
