"""A matcher that never changes, and that pickles in little room beside those before it."""

from __future__ import annotations

from typing import Any

from tokendex.errors import UsageError
from tokendex.index import Matcher


class Trail:
    """A processor remembers every step. Bare matchers would each pickle all their tokens, and replay them."""

    __slots__ = ("_count", "_previous", "_token", "matcher")

    def __init__(self, matcher: Matcher, previous: Trail | None = None, token: int = 0) -> None:
        self.matcher = matcher  # Nobody advances it.
        self._previous, self._token = previous, token
        self._count: int = 0 if previous is None else previous._count + 1

    def after(self, token: int) -> Trail | None:
        matcher = self.matcher.copy()
        return Trail(matcher, self, token) if matcher.advance(token) else None

    def __deepcopy__(self, memo: object) -> Trail:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # It goes back by the lowest bit of its count, so that pickle recurses only once for each bit.
        trail, tokens = self, list[int]()
        while trail._previous is not None and len(tokens) < self._count & -self._count:
            tokens.append(trail._token)
            trail = trail._previous
        return (Trail._followed_by, (trail, tokens[::-1])) if tokens else (Trail, (self.matcher,))

    def _followed_by(self, tokens: list[int]) -> Trail:
        trail = self
        for token in tokens:
            if (after := trail.after(token)) is None:
                raise UsageError(
                    "The pickled processor does not fit its index", remedy="Begin the generation again"
                )
            trail = after
        return trail
