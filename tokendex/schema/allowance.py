"""How much nesting and repetition a schema is given. A large schema is given less, so that it compiles."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from tokendex.schema.formula import Formula
from tokendex.schema.report import Notes, places_of


class Amounts(NamedTuple):
    extra_depth: int  # Of the free-form values of extra keys, which every object has and are seldom deep.
    free_depth: int
    recursion: int
    length: int
    items: int
    reverses: bool = False  # Whether the keys of several subschemas may also come with the last one's first.
    counts_every_level: bool = False  # Whether each array and object uses up `recursion`.


_OPTIONS = dict(zip(Amounts._fields[:5], ["max_depth"] * 3 + ["max_length", "max_items"], strict=True))

# Each is tried in turn, and kept if the automaton is estimated at no more than so many byte states. With a
# vocabulary of 131,072 tokens, the default limit on work is reached at about 600,000 states.
_LADDER = (
    (Amounts(6, 6, 6, 1000, 100, reverses=True), 250_000),
    (Amounts(5, 5, 5, 1000, 20, reverses=True), 400_000),
    (Amounts(5, 5, 5, 1000, 20), 400_000),
    (Amounts(4, 5, 4, 1000, 20), 500_000),
    (Amounts(3, 4, 3, 1000, 20), 600_000),
    (Amounts(2, 3, 3, 300, 20), 600_000),
    (Amounts(1, 3, 2, 300, 20), 1_000_000),
    (Amounts(0, 2, 2, 300, 20), 1_000_000),
    (Amounts(1, 2, 1, 300, 20), 1_000_000),
    (Amounts(0, 1, 1, 100, 10), 1_200_000),
    (Amounts(0, 1, 1, 100, 3), 1_200_000),
    (Amounts(0, 1, 0, 100, 3), 1_500_000),
    *[(Amounts(1, 2, levels, 300, 20, counts_every_level=True), 1_000_000) for levels in (5, 4, 3, 2)],
    (Amounts(0, 1, 0, 100, 3), None),
)


class TooLarge(Exception):
    """The schema needs a smaller allowance."""


class Allowance:
    """The amounts of one attempt, and the notes of what was narrowed in it."""

    def __init__(self, amounts: Amounts, most_states: int | None, fixed: Iterable[str]) -> None:
        self.amounts, self.most_states = amounts, most_states
        self._fixed = frozenset(fixed)
        self.notes = Notes()

    def check(self, states: int) -> None:
        if self.most_states is not None and states > self.most_states:
            raise TooLarge

    def at_most(
        self, amount: str, least: int, most: int, atoms: Iterable[Formula], afford: int | None = None
    ) -> int:
        """What a largest count is narrowed to. The least count wins, and then what the user has set."""
        allowed: int = getattr(self.amounts, amount)
        if afford is not None and amount not in self._fixed:
            allowed = min(allowed, afford)
        allowed = max(least, allowed)
        if most > allowed:
            self.notes.add(f"narrowed to {allowed}; set {_OPTIONS[amount]} to change that", places_of(atoms))
        return min(most, allowed)

    def depth(self, amount: str) -> int:
        depth: int = getattr(self.amounts, amount)
        if depth < _LADDER[0][0].free_depth and amount not in self._fixed:
            what = "the values of extra keys" if amount == "extra_depth" else "free-form values"
            self.notes.add(
                f"the schema is large, so {what} nest at most {depth} deep; set max_depth to change that"
            )
        return depth


def allowances(options: Mapping[str, Any]) -> Iterator[Allowance]:
    """From the most generous to the least. An amount that the user sets is the same in all."""
    fixed = {amount: options[option] for amount, option in _OPTIONS.items() if options[option] is not None}
    rungs = [
        (amounts._replace(**fixed), most_states)
        for amounts, most_states in _LADDER
        if not (amounts.counts_every_level and "recursion" in fixed)
    ]
    for amounts, alike in groupby(rungs, key=lambda rung: rung[0]):
        yield Allowance(amounts, list(alike)[-1][1], fixed)
