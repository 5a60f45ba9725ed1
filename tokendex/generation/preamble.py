"""What comes before the match: a free thought and its marker, blank lines and a space. Each is optional.

A place in it is `~n`. Below the marker's length, `n` of its bytes have been seen. From there on is the gap,
where `n` also counts the line feeds after the marker. Any other place is a state of the index.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokendex.errors import UsageError
from tokendex.generation.arguments import Tokens, token_array
from tokendex.generation.marker import Marker, marker_for
from tokendex.index import Index, engine_of, matcher_at, too_few_tokens
from tokendex.tokenizers import Vocabulary, token_table

# Templates write one or two. With no bound, a model that is kept from its next word could go on with them.
_MOST_LINE_FEEDS = 4


class Room(NamedTuple):
    """A token is allowed if fewer tokens than this can finish after it."""

    thought: float  # for a token after which the marker is still to come
    answer: float  # for any other


class Preamble:
    """The places before the match, joined to the index. With no budget, the match counts as no tokens."""

    def __init__(
        self,
        index: Index,
        marker: Marker | None,
        blank_lines: bool,
        space: bool,
        has_budget: bool,
        search: bool,
    ) -> None:
        self.marker = marker
        self._index, self._has_space = index, space
        self._gap = marker.found if marker else 0  # Its first `n`.
        self._line_feeds = _MOST_LINE_FEEDS * blank_lines
        self._end = self._gap + self._line_feeds + space
        enter = functools.cache(self._enter)
        self._after_marker = ~self._gap if self._gap < self._end else index.initial_state

        # [n] -> for each token that completes the marker or starts with white space after it, its place
        self._entries: list[dict[int, int]] = []
        rows = [(0, leftovers) for leftovers in marker.leftovers] if marker else []
        spaced = _spaced_tokens(index) if space else {}
        rows += [(seen, spaced | _tokens_from(index.vocabulary, b"\n")) for seen in range(self._line_feeds)]
        rows += [(self._line_feeds, spaced)] * space
        for seen, texts in rows:
            reached = {token: enter(seen, rest) for token, rest in texts.items()}
            self._entries.append({token: place for token, place in reached.items() if place is not None})
        # For each of those places, the fewest tokens that finish.
        self._cost_of = {place: 0 for entries in self._entries for place in entries.values()}
        self._cost_of[self._after_marker] = 0
        if has_budget:
            self._count_tokens(search)
        # [n] -> the same, in the order of the entries
        self._costs = [np.array([self._cost_of[to] for to in row.values()], float) for row in self._entries]

        # [n] -> the fewest tokens that finish; infinite at the marker's `found` and `forbidden`
        self.least = np.full(self._gap + 2, np.inf)
        furthest = self._count_tokens_through(marker) if marker else []
        # [n] -> the least room that forbids nothing
        self._ample = [
            Room(most + 1, float(costs.max(initial=0)) + 1)
            for most, costs in zip(furthest + [0] * (self._end - self._gap), self._costs, strict=True)
        ]

    def _enter(self, line_feeds: int, text: bytes) -> int | None:
        """Where a text leads that follows the marker and so many line feeds."""
        blank = min(len(text) - len(text.lstrip(b"\n")), self._line_feeds - line_feeds)
        if blank == len(text) and (n := self._gap + line_feeds + blank) < self._end:
            return ~n
        return engine_of(self._index).after_bytes(text[blank:].removeprefix(b" " * self._has_space))

    def _count_tokens(self, search: bool) -> None:
        for place in self._cost_of:
            self._cost_of[place] = engine_of(self._index).least_tokens(
                state_at(self._index, place), search=search
            )
        # A token that begins in the gap, such as ` {"`, can be the shorter way.
        for n in reversed(range(self._gap, self._end)):
            if ~n in self._cost_of:
                ways = [1 + self._cost_of[to] for to in self._entries[n].values()]
                self._cost_of[~n] = min([self._cost_of[~n], *ways])

    def _count_tokens_through(self, marker: Marker) -> list[float]:
        """Fill `least`. For each place in the marker, give the most of it that one token can lead to."""
        self.least[: marker.found] = [1 + costs.min(initial=np.inf) for costs in self._costs[: marker.found]]
        targets = [np.flatnonzero(np.bincount(row)) for row in marker.after]
        before = None
        while before != (before := self.least.tolist()):
            for seen in reversed(range(marker.found)):
                self.least[seen] = min(self.least[seen], 1 + self.least[targets[seen]].min())
        if self.least[0] == np.inf:
            raise UsageError(
                f"This vocabulary cannot spell start_after={marker.text!r} and then a match",
                remedy="Pass a marker that the model can generate, and that is no EOS",
            )
        return [float(row[np.isfinite(row)].max(initial=0)) for row in map(self.least.take, targets)]

    @property
    def least_budget(self) -> float:
        """A prompt that ends with the marker starts after it, so both ways in must fit."""
        return max(self.least.item(0) if self.marker else 0, self._cost_of[self._after_marker])

    def first_place(self, prompt: Tokens) -> int:
        return ~0 if self.marker and not self.marker.ends(token_array(prompt)) else self._after_marker

    def is_thinking(self, place: int) -> bool:
        return 0 <= ~place < self._gap

    def room(self, place: int, left: float, is_overdue: bool) -> Room:
        """It is capped where more would change no mask. An overdue thought must take a shortest way out."""
        ample = self._ample[~place]
        if is_overdue and self.is_thinking(place):
            return Room(min(left, ample.thought, self.least.item(~place)), min(left, ample.answer))
        if left >= ample.thought and left >= ample.answer:
            return ample
        return Room(min(left, ample.thought), min(left, ample.answer))

    def step(self, place: int, token: int, room: Room) -> int | None:
        """After the marker, None leaves the token to the index."""
        if (after := self._entries[~place].get(token)) is not None:
            return after if self._cost_of[after] < room.answer else None
        if not (self.marker and self.is_thinking(place) and 0 <= token < len(self._index.vocabulary)):
            return None
        seen: int = self.marker.after.item(~place, token)
        return ~seen if self.least.item(seen) < room.thought else None

    def allowed(self, place: int, room: Room) -> NDArray[np.bool_]:
        """The tokens that `step` takes."""
        allowed = np.zeros(len(self._index.vocabulary), np.bool_)
        if self.marker and self.is_thinking(place):
            allowed = (self.least < room.thought)[self.marker.after[~place]]
        allowed[list(self._entries[~place])] = self._costs[~place] < room.answer
        return allowed


def state_at(index: Index, place: int) -> int:
    """The index's state at a place after the marker. The gap is no part of the match."""
    return index.initial_state if place < 0 else place


def fitting_preamble(
    index: Index, text: str | None, blank_lines: bool, space: bool, budget: int | None
) -> Preamble:
    marker = None if text is None else marker_for(text, index.vocabulary)
    for search in False, True:
        preamble = Preamble(index, marker, blank_lines, space, budget is not None, search)
        if budget is None or preamble.least_budget <= budget:
            return preamble
        # One search from the start mostly settles it, and spares one for each token that begins with a space.
        if marker is None and matcher_at(index, index.initial_state, budget):
            return preamble
    raise too_few_tokens(budget, preamble.least_budget, "" if text is None else f"{text!r}, ")


def _spaced_tokens(index: Index) -> dict[int, bytes]:
    """Those that are a space, alone or before a match's first byte. Half of all tokens begin with a space."""
    runs = engine_of(index).byte_runs(index.initial_state)
    first_bytes = bytes(byte for first, stop, _ in runs for byte in range(first, stop))
    return _tokens_from(index.vocabulary, b" ", first_bytes)


@functools.lru_cache(maxsize=32)
def _tokens_from(
    vocabulary: Vocabulary, first: bytes, seconds: bytes = bytes(range(256))
) -> dict[int, bytes]:
    """The text of each token that starts with the byte `first`, and has one of `seconds` next, or nothing."""
    text = token_table(vocabulary)
    tokens, found = text.shared, text.ids()
    data, starts, ends = np.frombuffer(tokens.data, np.uint8), tokens.offsets[:-1], tokens.offsets[1:]
    found = found[data[starts[found]] == ord(first)]
    is_wanted = np.isin(data.take(starts[found] + 1, mode="clip"), list(seconds))
    return text.texts(found[is_wanted | (ends[found] - starts[found] == 1)])
