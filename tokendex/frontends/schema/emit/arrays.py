"""The arrays that satisfy a projection: a machine that counts positions and matches, an item at a time."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from tokendex.frontends.expression import NOTHING, Expr
from tokendex.frontends.schema.emit.context import LEAST_UNROLLED, Context, Write
from tokendex.frontends.schema.emit.syntax import Move, Run
from tokendex.frontends.schema.emit.unique_items import (
    FEW_VALUES,
    MOST_VALUES,
    FewValues,
    refusal_outside_json,
)
from tokendex.frontends.schema.logic import FALSE, TRUE, Formula, Kind, count_bounds, places_of
from tokendex.frontends.schema.values import ARRAY, OBJECT, identity

_PLAIN = Kind.ALL | Kind.REST | Kind.AT_LEAST | Kind.AT_MOST
_MOST_TERMS = 24
_MOST_UNROLLED = 2000  # States, where matches of `contains` are counted.


class _State(NamedTuple):
    position: int  # It stops rising where nothing depends on it any more.
    counts: tuple[int, ...]  # Of the items that each CONTAINS has matched.
    used: int  # A bit for each value that can no longer come, if unique items have few.


def write_array(context: Context, projection: Formula, write: Write) -> Expr:
    """The inside of the arrays."""
    if not projection.kinds & ~_PLAIN and (inside := _plain(context, projection, write)) is not None:
        return inside
    terms, whole = context.formulas.terms(projection, _MOST_TERMS)
    if not whole:
        text = f"only {_MOST_TERMS} of the ways in which the array can be valid are kept"
        context.notes.add(f"{text}; use fewer branches of 'anyOf', 'oneOf', 'not' and 'if' in it")
    return context.builder.choice([_Array(context, term, write).inside() for term in terms])


def _plain(context: Context, projection: Formula, write: Write) -> Expr | None:
    """Most arrays have `items` and their counts, and nothing else."""
    syntax, item = context.syntax, TRUE
    for atom in projection.operands(Kind.ALL):
        if atom.kind == Kind.REST:
            if atom.args[0] or item is not TRUE:
                return None
            item = atom.args[1]
    least, most = count_bounds(projection)
    if most is not None:
        bounds = [atom for atom in projection.operands(Kind.ALL) if atom.kind == Kind.AT_MOST]
        most = context.most_items(least, most, bounds)
    items = Run(syntax.comma, NOTHING if most == 0 else write(item), least, most)
    closer = syntax.closer(ARRAY)
    return context.builder.choice((syntax.run(items, closer), NOTHING if least else closer))


class _Array:
    def __init__(self, context: Context, term: Formula, write: Write) -> None:
        context.formulas.spend(20 + len(term.args))
        self._context, self._write = context, write
        self._formulas, self._notes = context.formulas, context.notes
        self._atoms: defaultdict[int, list[Formula]] = defaultdict(list)
        for atom in term.operands(Kind.ALL):
            self._atoms[atom.kind].append(atom)
        self._contains = [atom.args for atom in self._atoms[Kind.CONTAINS]]
        self._prefix: dict[int, list[Formula]] = {}
        for atom in self._atoms[Kind.ITEM]:
            self._prefix.setdefault(atom.args[0], []).append(atom.args[1])
        starts = [atom.args[0] for atom in self._atoms[Kind.REST] + self._atoms[Kind.CONTAINS]]
        self._varied = max([*starts, max(self._prefix, default=-1) + 1])  # All items from here on are alike.
        self._least, self._most = count_bounds(term)
        self._needed = max(self._least, self._varied + sum(least for _, _, least, _ in self._contains))
        if self._most is not None:
            self._most = context.most_items(self._needed, self._most, self._atoms[Kind.AT_MOST])
        self._unrolled: int | None = None  # The last position at which matches are still counted.
        self._few: FewValues | None = None
        self._is_guarded = False

    def inside(self) -> Expr:
        if negations := self._atoms[Kind.NOT]:
            text = "an array that is valid only because it repeats an item is left out"
            self._notes.add(
                f"{text}; move the keyword out of the 'not', 'oneOf' or 'if'", negations[0].args[0].places
            )
            return NOTHING
        if self._atoms[Kind.UNIQUE] and (self._most is None or self._most > 1):
            self._keep_items_unique()
        if self._contains:
            self._bound_matches()
        builder, start = self._context.builder, _State(0, (0,) * len(self._contains), 0)
        syntax = self._context.syntax
        closer = syntax.guard("]", int(self._needed > 1)) if self._is_guarded else syntax.closer(ARRAY)
        items = syntax.elements(start, self._moves, self._is_final, closer)
        return builder.choice((items, closer)) if self._is_final(start) else items

    def _bound_matches(self) -> None:
        """Counts of matches multiply with each other and with the position, so all are unrolled."""
        atoms = self._atoms[Kind.CONTAINS]
        mosts = [
            None if most is None or (self._most is not None and most >= self._most) else most
            for _, _, _, most in self._contains
        ]
        counts = [count for count in (self._most, *mosts) if count is not None]
        width = math.prod(least + 1 for _, _, least, _ in self._contains) * (
            1 if self._most else self._least + 1
        )
        afford = max(LEAST_UNROLLED, _MOST_UNROLLED // width if len(counts) == 1 else 0)
        if self._context.max_items is not None:
            afford = max(afford, self._context.max_items)
        for number, (atom, most) in enumerate(zip(atoms, mosts, strict=True)):
            start, match, least, _ = atom.args
            if most is not None and (most := self._context.most_items(least, most, [atom])) > max(
                least, afford
            ):
                most = max(least, afford)
                self._notes.add(f"narrowed to {most} matches", atom.places, "set max_items to change that")
            self._contains[number] = start, match, least, most
        if self._most is not None and self._most > max(self._needed, afford):
            self._unrolled = max(self._needed, afford)
            self._notes.add(
                f"beside 'maxItems', matches are counted only in the first {self._unrolled} items",
                places_of(atoms),
                "set max_items to change that",
            )

    def _item(self, position: int) -> Formula:
        rests = [atom.args[1] for atom in self._atoms[Kind.REST] if atom.args[0] <= position]
        return self._formulas.all([*self._prefix.get(position, ()), *rests])

    def _keep_items_unique(self) -> None:
        places = places_of(self._atoms[Kind.UNIQUE])
        items = map(self._item, range(min(self._varied + 1, self._most or self._varied + 1)))
        values = self._context.logic.members_of(self._formulas.any(items))
        compete = self._needed > 1 and (self._varied or any(most is not None for *_, most in self._contains))
        is_json = self._context.syntax.is_json
        few = MOST_VALUES if compete or not is_json else FEW_VALUES
        if values is not None and len(values) <= few:
            values = list({identity(value): value for value in values}.values())
            if self._most is not None and self._most >= len(values):
                self._most = None
            self._few = FewValues(self._context, values, self._most, places, self._write)
            return
        if not is_json:
            raise refusal_outside_json(places)
        self._is_guarded = self._context.needs_checker = True
        for position in range(1, min(self._least, self._varied + 1)):
            self._keep_values_for(position)

    def _keep_values_for(self, position: int) -> None:
        """An item that is due and has few values must not find them all used by items that had more."""
        logic, item = self._context.logic, self._item(position)
        values = logic.members_of(item)
        if values is None and self._may_be_starved(item, position):
            text = "a due item that recurs is left out unless it has values to spare for 'prefixItems'"
            self._notes.add(f"{text}; lower 'minItems' to allow it", places_of(self._atoms[Kind.UNIQUE]))
        if values is None or len(values) > self._rivals(
            item, position if position < self._varied else self._least - 1
        ):
            return
        for earlier in range(position):
            others = logic.members_of(self._item(earlier))
            if others is None or len(others) > len(values):
                self._prefix.setdefault(earlier, []).append(
                    self._formulas.negate(self._formulas.enum(values))
                )
        if len(values) > 1:
            text = "the few values of an item that must come are kept out of the items before it"
            self._notes.add(f"{text}; lower 'minItems' to allow them", places_of(self._atoms[Kind.UNIQUE]))

    def _may_be_starved(self, item: Formula, position: int) -> bool:
        """Whether it recurs, and earlier items count as its rivals though they could take other values."""
        formulas, project = self._formulas, self._context.logic.project
        atoms = [atom for domain in (ARRAY, OBJECT) for atom in formulas.atoms(project(item, domain))]
        earlier = map(self._item, range(position))
        return any(atom.kind == Kind.DEEPER for atom in atoms) and any(
            other is not item and not self._context.logic.is_void(formulas.all((item, other)))
            for other in earlier
        )

    def _rivals(self, item: Formula, position: int) -> int:
        """How many items before the position may have one of this item's values."""
        is_void, varied = self._context.logic.is_void, min(position, self._varied)
        overlaps = [not is_void(self._formulas.all((item, self._item(earlier)))) for earlier in range(varied)]
        return sum(overlaps) + position - varied

    def _due(self, item: Formula, rivals: int, floor: Expr = NOTHING) -> Expr:
        """The guard before an item that must differ from so many others. With none, it is the floor."""
        return self._context.syntax.due(",", self._write(item), rivals + 1, floor) if rivals else floor

    def _comma(self, due: Expr) -> Expr:
        """Before an item that is due behind this guard or, with NOTHING, that is not."""
        syntax = self._context.syntax
        if not self._is_guarded:
            return syntax.comma
        return syntax.builder.concat(syntax.guard(",") if due == NOTHING else due, syntax.gap)

    def _guard_if_due(self, state: _State, item: Formula, counts: tuple[int, ...]) -> Expr:
        if not self._is_guarded:
            return NOTHING
        lacking = [
            (start, before, after)
            for (start, _, least, _), before, after in zip(self._contains, state.counts, counts, strict=True)
            if before < least
        ]
        is_due = state.position < max([self._least, *[start for start, _, _ in lacking]])
        matches = [start + before for start, before, after in lacking if after > before]
        # Unless 'maxContains' forbids a match here, any new item will do, with all earlier ones as rivals.
        is_any = matches or all(most is None for *_, most in self._contains)
        general = self._item(state.position) if is_any else item
        due = self._due(general, self._rivals(general, state.position)) if is_due else NOTHING
        return self._due(item, int(min(matches)), due) if matches else due

    def _is_final(self, state: _State) -> bool:
        enough = (
            count >= least for count, (_, _, least, _) in zip(state.counts, self._contains, strict=True)
        )
        return state.position >= self._least and all(enough)

    def _is_settled(self, state: _State) -> bool:
        """Whether further items change nothing but the position."""
        counts = zip(state.counts, self._contains, strict=True)
        return (
            state.position >= self._varied
            and self._few is None
            and all(
                count >= (least if most is None else max(least, most))
                for count, (_, _, least, most) in counts
            )
        )

    def _moves(self, state: _State) -> list[Move[_State]] | Run:
        left = None if self._most is None else self._most - state.position
        if left == 0:
            return []
        if self._is_settled(state):
            item, _ = list(self._counted(state))[-1]
            due = max(self._least - state.position, 0)
            rivals = self._rivals(item, self._least - 1) if due and self._is_guarded else 0
            return Run(self._comma(self._due(item, rivals)), self._write(item), due, left)
        if state.position == self._unrolled:
            return []
        position = state.position + (left is not None or state.position < max(self._least, self._varied))
        moves: list[Move[_State]] = []
        for item, counts in self._counted(state):
            comma = self._comma(self._guard_if_due(state, item, counts))
            texts = self._few.draw(item, state.used) if self._few else [(self._write(item), 0)]
            moves += [
                (comma, text, _State(position, counts, used)) for text, used in texts if text != NOTHING
            ]
        return moves

    def _uncounted(self, match: Formula) -> Formula:
        """An item that matches need not be counted, unless it would use up a value that is still due.

        It could do so unseen, in a spelling that the match lacks: `0e1` for the constant 0.
        """
        values = self._context.logic.members_of(match) if self._is_guarded else None
        return TRUE if values is None else self._formulas.negate(self._formulas.enum(values))

    def _counted(self, state: _State) -> Iterator[tuple[Formula, tuple[int, ...]]]:
        """The next item, split by which CONTAINS it is counted for."""
        formulas, ways = self._formulas, []
        for count, (start, match, least, most) in zip(state.counts, self._contains, strict=True):
            if state.position < start or (most is None and count >= least):
                ways.append([(TRUE, count)])
            elif most is None:
                ways.append([(match, count + 1), (self._uncounted(match), count)])
            else:
                ways.append([(match if count < most else FALSE, count + 1), (formulas.negate(match), count)])
        item = self._item(state.position)
        for way in product(*ways):
            formulas.spend(4 + len(way))
            yield formulas.all([item, *[test for test, _ in way]]), tuple(count for _, count in way)
