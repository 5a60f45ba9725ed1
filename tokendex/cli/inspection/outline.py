"""An index's states as a graph that is small enough to draw: a long count or a recursion is one loop.

States are opaque, so a loop is found by trying it. It is a text that can be repeated, each time through new
states that allow the same symbols as the first time.
"""

from __future__ import annotations

import contextlib
import functools
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from tokendex.cli.inspection.deadline import Deadline
from tokendex.cli.inspection.symbols import SPECIAL, Symbols, character_regex, described
from tokendex.errors import LimitError
from tokendex.frontends.expression import CharSet, charsets
from tokendex.index import engine_of

_MOST_STATES = 5000  # Graphviz lays out no more in useful time.
_FEWEST_ROUNDS = 5  # A shorter count is clearer in full.
_LONGEST_ROUND, _LONGEST_TEXT = 400, 200_000  # In symbols.
_LONGEST_WALK, _SHARE_OF_A_LOOP = 2000, 0.1  # In a grammar: the symbols, and the share of the time.
_STARTS_TRIED = 4

# Whether a state accepts, and the symbols of each of its edges.
_Look: TypeAlias = tuple[bool, frozenset[CharSet]]
_Text: TypeAlias = tuple[int, ...]


class Edge(NamedTuple):
    target: int
    label: str
    is_fixed: bool = False  # It reads one given character.
    # A dashed edge begins a loop's next round. A dotted one skips the rounds that are alike.
    style: Literal["", "dashed", "dotted"] = ""


def outline(symbols: Symbols) -> dict[int, list[Edge]]:
    """Each state's edges. A target that is no key stands for more than is drawn."""
    return _Outliner(symbols).run()


class _Outliner:
    """What raises a LimitError, as a step that is too costly or too late does, is left undrawn."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols, self._index = symbols, symbols.index
        self._deadline = Deadline()
        self._row = functools.lru_cache(2 * _MOST_STATES)(self._read_row)
        self._label = functools.cache(self._describe)
        start = self._index.initial_state
        self._order = [start]
        self._edges: dict[int, list[Edge]] = {}
        # [state] -> the state before it and the text between them, on the first way that was found
        self._ways: dict[int, tuple[int, _Text]] = {}
        self._looks = {start: self._look(start)}
        self._folded: dict[int, int] = {}  # [state] -> the same place in the round before

    def run(self) -> dict[int, list[Edge]]:
        for state in islice(self._order, _MOST_STATES):
            with contextlib.suppress(LimitError):
                self._draw(state, self._row(state))
        return self._edges

    def _draw(self, state: int, row: dict[int, CharSet]) -> None:
        edges = self._edges[state] = []
        for target, symbols in row.items():
            if target not in self._looks:
                with contextlib.suppress(LimitError):
                    self._meet(target, state, symbols[:1])
            edge = Edge(target, self._label(symbols), symbols[-1] - symbols[0] == 1 and symbols[0] < SPECIAL)
            if target in self._folded:
                edge = edge._replace(target=self._folded[target], style="dashed")
            edges.append(edge)

    def _meet(self, state: int, before: int, text: _Text) -> None:
        self._ways[state], self._looks[state] = (before, text), self._look(state)
        for start, round_text in islice(self._earlier_alike(state), _STARTS_TRIED):
            if self._repeats(start, round_text):
                self._folded[state] = start
                self._skip_rounds(start, round_text)
                return
        self._order.append(state)

    def _earlier_alike(self, state: int) -> Iterator[tuple[int, _Text]]:
        """The states on the way here that look like this one, nearest first, with the text since each."""
        look, text = self._looks[state], _Text()
        while state in self._ways:
            state, step = self._ways[state]
            if len(text := step + text) > _LONGEST_ROUND:
                return
            if self._looks[state] == look:
                yield state, text

    def _repeats(self, start: int, text: _Text) -> bool:
        looks, starts = self._round(start, text)[0], [start]
        for _ in range(_FEWEST_ROUNDS):
            found, end = self._round(starts[-1], text)
            if found != looks or end is None or end in starts:
                return False
            starts.append(end)
        return True

    def _skip_rounds(self, start: int, text: _Text) -> None:
        """Join the loop's start to that of the first round which differs."""
        edge = Edge(~start, "", style="dotted")  # No state is negative.
        if self._symbols.is_grammar and edge in self._edges[start]:
            return  # A walk from here has taken its share of the time already.
        with contextlib.suppress(LimitError):
            count = self._walk_rounds if self._symbols.is_grammar else self._search_rounds
            rounds, end = count(start, text)
            if end is not None:
                if end not in self._looks:
                    self._ways[end], self._looks[end] = (start, text * rounds), self._look(end)
                    self._order.append(end)
                edge = Edge(self._folded.get(end, end), f"after {rounds:,} rounds", style="dotted")
        if edge not in self._edges[start]:
            self._edges[start].append(edge)

    def _walk_rounds(self, start: int, text: _Text) -> tuple[int, int | None]:
        """How many rounds are alike, and the state after them if it is near."""
        state, looks, deadline = start, self._round(start, text)[0], Deadline(_SHARE_OF_A_LOOP)
        for rounds in range(_LONGEST_WALK // len(text)):
            deadline.check()
            found, end = self._round(state, text)
            if found != looks or end is None:
                return rounds, state
            state = end
        return 0, None

    def _search_rounds(self, start: int, text: _Text) -> tuple[int, int | None]:
        """The same by halving, which sees much further. It needs a text of characters and cheap steps."""
        before, looks = self._text_to(start), self._round(start, text)[0]
        prefix, body = ("".join(map(chr, each)).encode() for each in (before, text))

        def after(rounds: int) -> int | None:
            self._deadline.check()
            return engine_of(self._index).after_bytes(prefix + body * rounds)

        def differs(rounds: int) -> bool:
            state = after(rounds)
            return state is None or self._round(state, text)[0] != looks

        low, high = _FEWEST_ROUNDS, 2 * _FEWEST_ROUNDS
        while len(before) + high * len(text) <= _LONGEST_TEXT:
            if differs(high):
                rounds = bisect_left(range(high), True, low, key=differs)
                return rounds, after(rounds)
            low, high = high, 2 * high
        return 0, None

    def _round(self, state: int, text: _Text) -> tuple[list[_Look], int | None]:
        """The look of the state before each symbol, and the state at the end if the text is allowed."""
        looks = []
        for symbol in text:
            looks.append(self._look(state))
            one = symbol, symbol + 1
            targets = [to for to, each in self._row(state).items() if charsets.intersection(each, one)]
            if not targets:
                return looks, None
            state = targets[0]
        return looks, state

    def _look(self, state: int) -> _Look:
        return self._index.is_accepting(state), frozenset(self._row(state).values())

    def _read_row(self, state: int) -> dict[int, CharSet]:
        self._deadline.check()
        return self._symbols.edges(state)

    def _describe(self, symbols: CharSet) -> str:
        return "|".join(described(character_regex(symbols), self._symbols.special_names(symbols)))

    def _text_to(self, state: int) -> _Text:
        steps = []
        while state in self._ways:
            state, step = self._ways[state]
            steps.append(step)
        return tuple(symbol for step in reversed(steps) for symbol in step)
