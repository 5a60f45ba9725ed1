"""What the writers of arrays and objects share in one attempt."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tokendex.automaton.expression import Expr
from tokendex.schema.allowance import Allowance
from tokendex.schema.formula import Formula, Formulas, Kind
from tokendex.schema.logic import Logic
from tokendex.schema.strings import Strings
from tokendex.schema.syntax import Syntax
from tokendex.schema.values import ANY_TYPE

Write = Callable[[Formula], Expr]  # The texts of an item or a member's value; NOTHING exactly if it has none.

ANY_EXTRA = Formula(Kind.ALL, (), ANY_TYPE)  # Like TRUE, for the value of a key beside those that are listed.


@dataclass(frozen=True, slots=True)
class Context:
    formulas: Formulas
    logic: Logic
    syntax: Syntax
    strings: Strings
    allowance: Allowance
    additional_properties: bool
