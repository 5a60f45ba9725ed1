"""Unique items from a few values, where an array's state remembers which have come.

That is quicker than the uniqueness checker, and exact where the items that are due compete for the values.
"""

import math
from typing import Any

from tokendex.errors import SchemaError
from tokendex.frontends.expression import NOTHING, Expr
from tokendex.frontends.schema.emit.context import Context, Write
from tokendex.frontends.schema.logic import Formula, Place, refusal

FEW_VALUES = 4
MOST_VALUES = 256
_MOST_MOVES = 2500


def refusal_outside_json(places: list[Place]) -> SchemaError:
    """The uniqueness checker reads only JSON. To keep one item, or one order, would cost values."""
    cause = " in this style, which tells items apart only among a few values"
    return refusal(places[0], cause, "give the items an 'enum' of up to 9 values")


class FewValues:
    def __init__(
        self, context: Context, values: list[Any], most: int | None, places: list[Place], write: Write
    ) -> None:
        self._formulas, self._values, self._write = context.formulas, values, write
        self._texts: dict[Formula, list[Expr]] = {}  # For an item, those of each value.
        count = len(values)
        sizes = range(min(count, most or count, _MOST_MOVES.bit_length()))
        self._is_ordered = sum(math.comb(count, size) * (count - size) for size in sizes) > _MOST_MOVES
        if self._is_ordered and not context.syntax.is_json:
            raise refusal_outside_json(places)
        if self._is_ordered:
            text = "beside 'prefixItems' or 'maxContains', items keep the order of their 'enum', or ascend"
            context.notes.add(f"{text}; drop either keyword to allow every order", places)

    def draw(self, item: Formula, used: int) -> list[tuple[Expr, int]]:
        """The texts of each value that may come. `used` has a bit for each that no longer can."""
        formulas = self._formulas
        formulas.spend(len(self._values) // 4)
        if item not in self._texts:
            self._texts[item] = [
                self._write(formulas.all((formulas.enum([each]), item))) for each in self._values
            ]
        return [
            (text, used | ((2 << bit) - 1 if self._is_ordered else 1 << bit))
            for bit, text in enumerate(self._texts[item])
            if text != NOTHING and not used >> bit & 1
        ]
