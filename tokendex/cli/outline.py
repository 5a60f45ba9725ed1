"""An index's states as a graph that is small enough to draw: a long count or a recursion is one loop.

States are opaque, so a loop is found by trying it. It is a text that can be repeated, each time through new
states that allow the same characters as the first time.
"""

from __future__ import annotations

import functools
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from tokendex.expression import CharSet, charsets
from tokendex.index import Characters, Index, describe_characters, state_after

_MOST_STATES = 5000  # Graphviz lays out no more in useful time.
_FEWEST_ROUNDS = 5  # A shorter count is clearer in full.
_LONGEST_ROUND, _LONGEST_TEXT = 400, 200_000  # In characters.
_STARTS_TRIED = 4

# Whether a state accepts, and the characters of each of its edges.
_Look: TypeAlias = tuple[bool, frozenset[CharSet]]


class Edge(NamedTuple):
    target: int
    label: str
    is_fixed: bool = False  # It reads one given character.
    # A dashed edge begins a loop's next round. A dotted one skips the rounds that are alike.
    style: Literal["", "dashed", "dotted"] = ""


def outline(index: Index) -> dict[int, list[Edge]]:
    """Each state's edges. A target that is no key stands for more than is drawn."""
    return _Outliner(index).run()


class _Outliner:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._row = functools.lru_cache(2 * _MOST_STATES)(Characters(index).edges)
        self._describe = functools.cache(describe_characters)
        self._order = [index.initial_state]
        self._edges: dict[int, list[Edge]] = {}
        # [state] -> the state before it and the text between them, on the first way that was found
        self._ways: dict[int, tuple[int, str]] = {}
        self._looks = {index.initial_state: self._look(index.initial_state)}
        self._folded: dict[int, int] = {}  # [state] -> the same place in the round before

    def run(self) -> dict[int, list[Edge]]:
        for state in islice(self._order, _MOST_STATES):
            edges = self._edges[state] = []
            for target, chars in self._row(state).items():
                if target not in self._looks:
                    self._meet(target, state, chr(chars[0]))
                edge = Edge(target, self._describe(chars), chars[-1] - chars[0] == 1)
                if target in self._folded:
                    edge = edge._replace(target=self._folded[target], style="dashed")
                edges.append(edge)
        return self._edges

    def _meet(self, state: int, before: int, text: str) -> None:
        self._ways[state], self._looks[state] = (before, text), self._look(state)
        for start, round_text in islice(self._earlier_alike(state), _STARTS_TRIED):
            if self._repeats(start, round_text):
                self._folded[state] = start
                self._skip_rounds(start, round_text)
                return
        self._order.append(state)

    def _earlier_alike(self, state: int) -> Iterator[tuple[int, str]]:
        """The states on the way here that look like this one, nearest first, with the text since each."""
        look, text = self._looks[state], ""
        while state in self._ways:
            state, step = self._ways[state]
            if len(text := step + text) > _LONGEST_ROUND:
                return
            if self._looks[state] == look:
                yield state, text

    def _repeats(self, start: int, text: str) -> bool:
        looks, starts = self._round(start, text)[0], [start]
        for _ in range(_FEWEST_ROUNDS):
            found, end = self._round(starts[-1], text)
            if found != looks or end is None or end in starts:
                return False
            starts.append(end)
        return True

    def _skip_rounds(self, start: int, text: str) -> None:
        """Join the loop's start to that of the first round which differs."""
        before, looks = self._text_to(start), self._round(start, text)[0]

        def after(rounds: int) -> int | None:
            return state_after(self._index, (before + text * rounds).encode())

        def differs(rounds: int) -> bool:
            state = after(rounds)
            return state is None or self._round(state, text)[0] != looks

        low, high = _FEWEST_ROUNDS, 2 * _FEWEST_ROUNDS
        while (is_near := len(before) + high * len(text) <= _LONGEST_TEXT) and not differs(high):
            low, high = high, 2 * high
        rounds = bisect_left(range(high), True, low, key=differs) if is_near else 0
        end = after(rounds) if is_near else None
        if end is None:
            edge = Edge(~start, "", style="dotted")  # No state is negative.
        else:
            if end not in self._looks:
                self._ways[end], self._looks[end] = (start, text * rounds), self._look(end)
                self._order.append(end)
            edge = Edge(self._folded.get(end, end), f"after {rounds:,} rounds", style="dotted")
        if edge not in self._edges[start]:
            self._edges[start].append(edge)

    def _round(self, state: int, text: str) -> tuple[list[_Look], int | None]:
        """The look of the state before each character, and the state at the end if the text is allowed."""
        looks = []
        for char in text:
            looks.append(self._look(state))
            one = charsets.of(char)
            targets = [to for to, chars in self._row(state).items() if charsets.intersection(chars, one)]
            if not targets:
                return looks, None
            state = targets[0]
        return looks, state

    def _look(self, state: int) -> _Look:
        return self._index.is_accepting(state), frozenset(self._row(state).values())

    def _text_to(self, state: int) -> str:
        steps = []
        while state in self._ways:
            state, step = self._ways[state]
            steps.append(step)
        return "".join(reversed(steps))
