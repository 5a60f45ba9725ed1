"""What the writers of arrays and objects share in one attempt."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tokendex.automaton.expression import Expr
from tokendex.schema.allowance import Allowance
from tokendex.schema.formula import Formula, Formulas
from tokendex.schema.logic import Logic
from tokendex.schema.strings import Strings
from tokendex.schema.syntax import Syntax

Write = Callable[[Formula], Expr]  # The texts of an item or a member's value; NOTHING exactly if it has none.


@dataclass(frozen=True, slots=True)
class Context:
    formulas: Formulas
    logic: Logic
    syntax: Syntax
    strings: Strings
    allowance: Allowance
    additional_properties: bool
