"""What comes before the match: a free thought, its marker, and perhaps blank lines.

A place in it is `~n`. Below the marker's length, `n` of its bytes have been seen. From there on, `n` also
counts the line feeds after it. Any other place is a state of the index.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokendex.errors import UsageError
from tokendex.index import Index, least_tokens, state_after, too_few_tokens
from tokendex.processors.constraint.marker import marker_for
from tokendex.tokenizers import Vocabulary, token_text

# Templates write one or two. With no bound, a model that is kept from its next word could go on with them.
_MOST_LINE_FEEDS = 4


class Room(NamedTuple):
    """A token is allowed if fewer tokens than this can finish after it."""

    thought: float  # for a token after which the marker is still to come
    answer: float  # for any other


class Preamble:
    """The places before the match, joined to the index. With no budget, the match counts as no tokens."""

    def __init__(self, text: str, index: Index, blank_lines: bool, has_budget: bool, search: bool) -> None:
        self.marker = marker = marker_for(text, index.vocabulary)
        self._index = index
        self._line_feeds = _MOST_LINE_FEEDS * blank_lines
        enter = functools.cache(self._enter)
        self.after_marker = ~marker.found if blank_lines else index.initial_state

        # [n] -> for each token that completes the marker or starts with a line feed after it, its place
        self._entries: list[dict[int, int]] = []
        rows = [(0, leftovers) for leftovers in marker.leftovers]
        rows += [(seen, _line_feed_tokens(index.vocabulary)) for seen in range(self._line_feeds)]
        for seen, texts in rows:
            reached = {token: enter(seen, rest) for token, rest in texts.items()}
            self._entries.append({token: place for token, place in reached.items() if place is not None})
        # For each of those places, the fewest tokens that finish.
        self._cost_of = {place: 0 for entries in self._entries for place in entries.values()}
        for place in self._cost_of if has_budget else ():
            self._cost_of[place] = least_tokens(index, state_at(index, place), search=search)
        # [n] -> the same, in the order of the entries
        self._costs = [np.array([self._cost_of[to] for to in row.values()], float) for row in self._entries]

        # [n] -> the fewest tokens that finish; infinite at the marker's `found` and `forbidden`
        self.least = np.full(marker.forbidden + 1, np.inf)
        self.least[: marker.found] = [1 + costs.min(initial=np.inf) for costs in self._costs[: marker.found]]
        targets = [np.flatnonzero(np.bincount(row)) for row in marker.after]
        before = None
        while before != (before := self.least.tolist()):
            for seen in reversed(range(marker.found)):
                self.least[seen] = min(self.least[seen], 1 + self.least[targets[seen]].min())
        if self.least[0] == np.inf:
            raise UsageError(
                f"This vocabulary cannot spell start_after={text!r} and then a match. "
                "Pass a marker that the model can generate, and that is no EOS."
            )
        # [n] -> the least room that forbids nothing
        furthest = [row[np.isfinite(row)].max(initial=0) for row in map(self.least.take, targets)]
        self._ample = [
            Room(float(most) + 1, float(costs.max(initial=0)) + 1)
            for most, costs in zip(furthest + [0] * self._line_feeds, self._costs, strict=True)
        ]

    def _enter(self, line_feeds: int, text: bytes) -> int | None:
        """Where a text leads that follows the marker and so many line feeds."""
        blank = min(len(text) - len(text.lstrip(b"\n")), self._line_feeds - line_feeds)
        if blank == len(text) and line_feeds + blank < self._line_feeds:
            return ~(self.marker.found + line_feeds + blank)
        return state_after(self._index, text[blank:])

    def is_thinking(self, place: int) -> bool:
        return ~place < self.marker.found

    def room(self, place: int, left: float, is_overdue: bool) -> Room:
        """It is capped where more would change no mask. An overdue thought must take a shortest way out."""
        ample = self._ample[~place]
        if is_overdue and self.is_thinking(place):
            return Room(min(left, ample.thought, self.least.item(~place)), min(left, ample.answer))
        if left >= ample.thought and left >= ample.answer:
            return ample
        return Room(min(left, ample.thought), min(left, ample.answer))

    def cuts_thought(self, place: int, room: Room) -> bool:
        return self.is_thinking(place) and room.thought < self._ample[~place].thought

    def step(self, place: int, token: int, room: Room) -> int | None:
        """After the marker, None leaves the token to the index."""
        if (after := self._entries[~place].get(token)) is not None:
            return after if self._cost_of[after] < room.answer else None
        if not (self.is_thinking(place) and 0 <= token < len(self._index.vocabulary)):
            return None
        seen: int = self.marker.after.item(~place, token)
        return ~seen if self.least.item(seen) < room.thought else None

    def allowed(self, place: int, room: Room) -> NDArray[np.bool_]:
        """The tokens that `step` takes."""
        allowed = np.zeros(len(self._index.vocabulary), np.bool_)
        if self.is_thinking(place):
            allowed = (self.least < room.thought)[self.marker.after[~place]]
        allowed[list(self._entries[~place])] = self._costs[~place] < room.answer
        return allowed


def state_at(index: Index, place: int) -> int:
    """The index's state at a place after the marker. A blank line is no part of the match."""
    return index.initial_state if place < 0 else place


def fitting_preamble(text: str, index: Index, blank_lines: bool, budget: int | None) -> Preamble:
    for search in False, True:
        preamble = Preamble(text, index, blank_lines, budget is not None, search)
        if budget is None:
            return preamble
        # A prompt that ends with the marker starts at the index, so both ways in must fit.
        least = max(preamble.least[0], least_tokens(index, index.initial_state, search=search))
        if least <= budget:
            return preamble
    raise too_few_tokens(budget, least, f"{text!r}, ")


@functools.lru_cache(maxsize=8)
def _line_feed_tokens(vocabulary: Vocabulary) -> dict[int, bytes]:
    """The text of each token that starts with a line feed."""
    tokens = token_text(vocabulary)
    starts, ends = tokens.offsets[:-1], tokens.offsets[1:]
    spelt = np.flatnonzero(starts < ends)
    found = spelt[np.frombuffer(tokens.data, np.uint8)[starts[spelt]] == ord("\n")]
    return {token: tokens.data[starts[token] : ends[token]] for token in found.tolist()}
