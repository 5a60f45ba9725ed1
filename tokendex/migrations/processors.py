"""Processors that releases 0.1 and 0.2 pickled.

They remembered a sequence as a place and a count of tokens. A place was one of the preamble, a state of the
index, or in 0.2 a matcher, or the message of a step that cost too much.
"""

from __future__ import annotations

from typing import Any

from tokendex.errors import LimitError, UsageError
from tokendex.generation import Constraint, Generation
from tokendex.index import Matcher, engine_of, matcher_at
from tokendex.processors import Cut, rows, trail
from tokendex.processors.rows import _Thread

__all__ = ["Constraint", "Cut", "History", "Trail", "_Memory", "_Thread"]

_Memory = dict


class Trail:
    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher

    def _followed_by(self, tokens: list[int]) -> Trail:
        matcher = self.matcher.copy()
        if not all(map(matcher.advance, tokens)):
            raise UsageError(
                "The pickled processor does not fit its index", remedy="Begin the generation again"
            )
        return Trail(matcher)


class History(rows.History):
    def __setstate__(self, state: dict[str, Any]) -> None:
        def trails(cursors: dict[rows.Key, Any]) -> dict[rows.Key, trail.Trail]:
            return {key: _trail(state["constraints"][key[0]], *cursor) for key, cursor in cursors.items()}

        vars(self).update(state, _shared=rows.Memory(trails(state["_shared"])))
        thread = self._thread
        thread.latest, thread.previous = trails(thread.latest), trails(thread.previous)
        self.__class__ = rows.History  # type: ignore[assignment]


def _trail(constraint: Constraint, place: Trail | int | str, taken: int) -> trail.Trail:
    generation, index = Generation(constraint), constraint.index
    if isinstance(place, str):
        generation.resume(index.initial_state, taken - 1, index.matcher())
        generation.follow(-1)
        generation.failure = LimitError(place)
    elif isinstance(place, Trail):
        generation.resume(index.initial_state, taken, place.matcher)
    else:
        generation.resume(place, taken)
        if place >= 0 and generation.matcher is None:
            # Its shortest completion is too long for the budget. An EOS would pass it off as a match.
            generation.resume(place, taken, matcher_at(index, place, engine_of(index).least_tokens(place)))
    return trail.Trail(generation)
