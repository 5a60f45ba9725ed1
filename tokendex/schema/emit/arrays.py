"""The arrays that satisfy a projection: a machine that counts positions and matches, an item at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from tokendex.automaton.expression import NOTHING, Expr
from tokendex.schema.context import Context, Write
from tokendex.schema.formula import FALSE, TRUE, Formula, Kind, count_bounds
from tokendex.schema.options import MOST_UNIQUE_VALUES
from tokendex.schema.report import places_of, refusal
from tokendex.schema.syntax import Move
from tokendex.schema.values import identity

_MOST_TERMS = 24
_MOST_UNIQUE_MOVES = 2500


class _State(NamedTuple):
    position: int  # It stops rising where nothing depends on it any more.
    counts: tuple[int, ...]  # Of the items that each CONTAINS has matched.
    used: int  # A bit for each value that can no longer come, if the items are unique.


def write_array(context: Context, projection: Formula, write: Write) -> Expr:
    terms, whole = context.formulas.terms(projection, _MOST_TERMS)
    if not whole:
        context.allowance.notes.add(f"an array keeps {_MOST_TERMS} of the ways in which it can be valid")
    return context.syntax.either([_Array(context, term, write).expression() for term in terms])


class _Array:
    def __init__(self, context: Context, term: Formula, write: Write) -> None:
        context.formulas.spend(40 + len(term.args))
        self._context, self._write = context, write
        self._formulas, self._notes = context.formulas, context.allowance.notes
        self._atoms: dict[Kind, list[Formula]] = {kind: [] for kind in Kind}
        for atom in term.operands(Kind.ALL):
            self._atoms[atom.kind].append(atom)
        self._contains = [atom.args for atom in self._atoms[Kind.CONTAINS]]
        self._prefix: dict[int, list[Formula]] = {}
        for atom in self._atoms[Kind.ITEM]:
            self._prefix.setdefault(atom.args[0], []).append(atom.args[1])
        starts = [atom.args[0] for atom in self._atoms[Kind.REST] + self._atoms[Kind.CONTAINS]]
        self._varied = max([*starts, max(self._prefix, default=-1) + 1])  # All items from here on are alike.
        self._least, self._most = count_bounds(term)
        if self._most is not None:
            needed = max(self._least, self._varied + sum(least for _, _, least, _ in self._contains))
            self._most = context.allowance.at_most("items", needed, self._most, self._atoms[Kind.AT_MOST])
        self._horizon = max(self._least, self._varied) if self._most is None else self._most
        self._unique: list[Any] | None = None  # The values from which unique items are drawn.
        self._ordered = False

    def expression(self) -> Expr:
        if negations := self._atoms[Kind.NOT]:
            self._notes.add("an array that must repeat an item is left out", negations[0].args[0].places)
            return NOTHING
        if self._atoms[Kind.UNIQUE] and (self._most is None or self._most > 1):
            self._draw_unique_items()
        syntax, start = self._context.syntax, _State(0, (0,) * len(self._contains), 0)
        items, size = syntax.elements(start, self._moves, self._is_final, "]")
        return syntax.container("[]", self._is_final(start), items, size)

    def _item(self, position: int) -> Formula:
        rests = [atom.args[1] for atom in self._atoms[Kind.REST] if atom.args[0] <= position]
        return self._formulas.all([*self._prefix.get(position, ()), *rests])

    def _draw_unique_items(self) -> None:
        places = places_of(self._atoms[Kind.UNIQUE])
        items = [
            self._item(position) for position in range(min(self._varied + 1, self._most or self._varied + 1))
        ]
        values = self._context.logic.members_of(self._formulas.any(items))
        if values is None or len(values) > MOST_UNIQUE_VALUES:
            if all(self._write(item) != NOTHING for item in items[:2]):
                cause = f" on items that can take more than {MOST_UNIQUE_VALUES} values"
                raise refusal(places[0], cause, "give the items an 'enum'")
            self._most = self._horizon = 1
            return
        self._unique = list({identity(value): value for value in values}.values())
        count = len(self._unique)
        if self._most is not None and self._most >= count:
            self._most, self._horizon = None, max(self._least, self._varied)
        sizes = range(min(count, self._most or count, _MOST_UNIQUE_MOVES.bit_length()))
        if sum(math.comb(count, size) * (count - size) for size in sizes) > _MOST_UNIQUE_MOVES:
            self._ordered = True
            self._notes.add("the items come in the order of their 'enum', or ascending", places)

    def _is_final(self, state: _State) -> bool:
        enough = (
            count >= least for count, (_, _, least, _) in zip(state.counts, self._contains, strict=True)
        )
        return state.position >= self._least and all(enough)

    def _moves(self, state: _State) -> Iterator[Move[_State]]:
        if self._most is not None and state.position >= self._most:
            return
        formulas, position = self._formulas, min(state.position + 1, self._horizon)
        for item, counts in self._counted(state):
            if self._unique is None:
                drawn = [(item, 0)]
            else:
                drawn = [
                    (
                        formulas.all((formulas.enum([value]), item)),
                        (2 << bit) - 1 if self._ordered else 1 << bit,
                    )
                    for bit, value in enumerate(self._unique)
                    if not state.used >> bit & 1
                ]
            formulas.spend(3 * len(drawn))
            for formula, used in drawn:
                if (text := self._write(formula)) != NOTHING:
                    yield [text], _State(position, counts, state.used | used)

    def _counted(self, state: _State) -> Iterator[tuple[Formula, tuple[int, ...]]]:
        """The next item, split by which CONTAINS it is counted for."""
        formulas, ways = self._formulas, []
        for count, (start, match, least, most) in zip(state.counts, self._contains, strict=True):
            if state.position < start or (most is None and count >= least):
                ways.append([(TRUE, count)])
            elif most is None:  # An item that matches need not be counted.
                ways.append([(match, count + 1), (TRUE, count)])
            else:
                most = self._context.allowance.at_most("items", least, most, self._atoms[Kind.CONTAINS])
                ways.append([(match if count < most else FALSE, count + 1), (formulas.negate(match), count)])
        item = self._item(state.position)
        for way in product(*ways):
            formulas.spend(4 + len(way))
            yield formulas.all([item, *[test for test, _ in way]]), tuple(count for _, count in way)
