"""How much nesting and repetition a schema is given. A large schema is given less, so that it compiles."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tokendex.schema.formula import Formula
from tokendex.schema.report import Notes, places_of


class Amounts(NamedTuple):
    free_depth: int
    recursion: int
    length: int
    items: int


_OPTIONS = {"free_depth": "max_depth", "recursion": "max_depth", "length": "max_length", "items": "max_items"}

# Each is tried in turn, and kept if the automaton is estimated at no more than so many byte states.
_LADDER = (
    (Amounts(6, 6, 1000, 100), 150_000),
    (Amounts(5, 5, 500, 50), 300_000),
    (Amounts(4, 4, 300, 20), 500_000),
    (Amounts(3, 3, 300, 20), 800_000),
    (Amounts(2, 2, 300, 20), 1_200_000),
    (Amounts(2, 1, 300, 20), 1_200_000),
    (Amounts(1, 1, 100, 10), 1_200_000),
    (Amounts(1, 0, 50, 5), 1_200_000),
    (Amounts(0, 0, 20, 2), None),
)


class TooLarge(Exception):
    """The schema needs a smaller allowance."""


class Allowance:
    """The amounts of one attempt, and the notes of what was narrowed in it."""

    def __init__(self, amounts: Amounts, most_states: int | None) -> None:
        self.amounts, self._most_states = amounts, most_states
        self.notes = Notes()

    def check(self, states: int) -> None:
        if self._most_states is not None and states > self._most_states:
            raise TooLarge

    def lift(self) -> None:
        self._most_states = None

    def at_most(self, amount: str, least: int, most: int, atoms: Iterable[Formula]) -> int:
        """What a largest count is narrowed to. The least count wins over the allowance."""
        allowed: int = max(least, getattr(self.amounts, amount))
        if most > allowed:
            self.notes.add(f"narrowed to {allowed}; set {_OPTIONS[amount]} to change that", places_of(atoms))
        return min(most, allowed)

    def note_free_depth(self) -> None:
        if (depth := self.amounts.free_depth) < _LADDER[0][0].free_depth:
            self.notes.add(f"free-form values nest at most {depth} deep; set max_depth to change that")


def allowances(options: Mapping[str, Any]) -> Iterator[Allowance]:
    """From the most generous to the least. An amount that the user sets is the same in all."""
    fixed = {amount: options[option] for amount, option in _OPTIONS.items() if options[option] is not None}
    for amounts, most_states in {amounts._replace(**fixed): most for amounts, most in _LADDER}.items():
        yield Allowance(amounts, most_states)
