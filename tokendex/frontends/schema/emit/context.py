"""What the writers of arrays and objects share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tokendex.frontends.expression import Builder, Expr
from tokendex.frontends.schema.emit.strings import Strings
from tokendex.frontends.schema.emit.syntax import Syntax
from tokendex.frontends.schema.logic import Formula, Formulas, Logic, Notes, places_of

# The texts of an item or a member's value. NOTHING if there are none, but a call may also lead to none.
Write = Callable[[Formula], Expr]

LEAST_UNROLLED = 100  # A count that must be unrolled is never narrowed below this.


@dataclass(slots=True)
class Context:
    builder: Builder
    formulas: Formulas
    logic: Logic
    syntax: Syntax
    strings: Strings
    notes: Notes
    additional_properties: bool
    max_items: int | None
    needs_checker: bool = False  # Whether the container being written needs the uniqueness checker.

    def most_items(self, least: int, most: int, atoms: Iterable[Formula]) -> int:
        """A largest count, under `max_items`. The least count wins."""
        if self.max_items is None or most <= (allowed := max(least, self.max_items)):
            return most
        self.notes.add(f"narrowed to {allowed}", places_of(atoms), "set max_items to change that")
        return allowed
