"""From a formula to the JSON texts of its values, under one allowance."""

from __future__ import annotations

from functools import partial
from typing import Any

from tokendex.automaton.expression import NOTHING, Expr
from tokendex.schema.arrays import write_array
from tokendex.schema.context import ANY_EXTRA, Context
from tokendex.schema.formula import FALSE, TRUE, Formula, Kind
from tokendex.schema.numbers import Numbers
from tokendex.schema.objects import write_object
from tokendex.schema.report import places_of
from tokendex.schema.syntax import Move
from tokendex.schema.values import ARRAY, CONTAINERS, NUMBER, STRING, TYPES, with_integers_as

_MOST_NESTING = 24


class _TooDeep(Exception):
    """Unwinds the stack, so that the value in its arguments is written first, from the top."""


class Writer:
    def __init__(self, context: Context, numbers: Numbers) -> None:
        self._context, self._numbers = context, numbers
        self._formulas, self._logic, self._syntax = context.formulas, context.logic, context.syntax
        self._allowance = context.allowance
        self._values: dict[tuple[Formula, int], Expr] = {}
        self._containers: dict[tuple[Formula, int, int], Expr] = {}
        self._free: list[Expr] = []  # By depth.
        self._nesting = 0

    def write(self, formula: Formula) -> Expr:
        """Texts that all satisfy the formula. NOTHING exactly if there are none."""
        pending = [(formula, self._allowance.amounts.recursion)]
        while True:
            self._nesting = 0
            try:
                text = self._value(*pending[-1])
            except _TooDeep as deeper:
                self._formulas.spend(20 * _MOST_NESTING)
                pending.append(deeper.args)
            else:
                pending.pop()
                if not pending:
                    return text

    def keeps_containers(self, formula: Formula) -> bool:
        """Whether some are left of both the arrays and the objects that the formula speaks of."""
        return all(
            self.write(self._formulas.all((formula, self._formulas.of_type(domain)))) != NOTHING
            for domain in TYPES
            if domain & CONTAINERS and self._logic.project(formula, domain) is not FALSE
        )

    def _value(self, formula: Formula, recursion: int) -> Expr:
        if formula is ANY_EXTRA:
            return self._free_value(self._allowance.depth("extra_depth"))
        if (formula, recursion) not in self._values:
            if self._nesting > _MOST_NESTING:
                raise _TooDeep(formula, recursion)
            self._nesting += 1
            self._formulas.spend(10 + 5 * formula.types.bit_count())
            options = [self._typed(formula, domain, recursion) for domain in TYPES if formula.types & domain]
            text = self._values[formula, recursion] = self._syntax.either(options)
            self._nesting -= 1
            self._allowance.check(self._syntax.size(text))
        return self._values[formula, recursion]

    def _typed(self, formula: Formula, domain: int, recursion: int) -> Expr:
        projection = self._logic.project(formula, domain)
        if (candidates := self._logic.candidates(projection, domain)) is not None:
            return self._constants(projection, candidates, domain)
        if domain == NUMBER:
            return self._numbers.numerals(projection)
        if domain == STRING:
            return self._context.strings.string(projection)
        if projection is TRUE:
            depth = self._allowance.depth("free_depth")
            if depth == 0 and formula.types & ~CONTAINERS:
                return NOTHING
            return self._free_container(domain, self._free_value(max(depth - 1, 0)))
        if (key := (projection, domain, recursion)) not in self._containers:
            self._containers[key] = self._container(*key)
        return self._containers[key]

    def _constants(self, projection: Formula, candidates: list[Any], domain: int) -> Expr:
        syntax = self._syntax
        if domain & (NUMBER | CONTAINERS):
            candidates = candidates + [with_integers_as(int, value) for value in candidates]
        valid = [value for value in candidates if self._logic.evaluate(projection, value)]
        if domain == STRING and len(valid) > 1:
            return syntax.string(syntax.one_of(valid), sum(map(len, valid)))
        return syntax.either(dict.fromkeys(map(syntax.constant, valid)))

    def _container(self, projection: Formula, domain: int, recursion: int) -> Expr:
        formulas = self._formulas
        atoms = formulas.atoms(projection)
        deeper = [atom for atom in atoms if atom.kind is Kind.DEEPER]
        amounts, notes = self._allowance.amounts, self._allowance.notes
        if amounts.counts_every_level and not recursion:
            notes.add(
                f"the schema is very large, so what nests more than {amounts.recursion} deep is left out; "
                "set max_depth and raise the limits to change that"
            )
            return NOTHING
        if deeper and not recursion:
            text = f"recursion stops at depth {amounts.recursion}; set max_depth to change that"
            notes.add(text, [("$ref", atom.args[0]) for atom in deeper])
        if any(atom.kind in (Kind.DEEPER, Kind.UNSURE, Kind.ENUM, Kind.NOT) for atom in atoms):
            truths = {Kind.DEEPER: TRUE if recursion else FALSE, Kind.UNSURE: FALSE}
            projection = formulas.substitute(projection, lambda atom: truths.get(atom.kind, atom))
            projection = self._logic.projections.without_constants(projection, domain)
        if projection is FALSE:
            disputed = [atom for atom in atoms if atom.kind is Kind.UNSURE]
            if disputed and (recursion or not deeper):
                text = "validators disagree on whether it applies, so no value counts on its failing"
                notes.add(text, places_of(disputed))
            return NOTHING
        write = partial(self._value, recursion=max(0, recursion - bool(deeper or amounts.counts_every_level)))
        return (write_array if domain == ARRAY else write_object)(self._context, projection, write)

    def _free_value(self, depth: int) -> Expr:
        free, syntax = self._free, self._syntax
        if not free:
            free.append(
                syntax.either(self._typed(TRUE, domain, 0) for domain in TYPES if not domain & CONTAINERS)
            )
        while len(free) <= depth:
            containers = [self._free_container(domain, free[-1]) for domain in TYPES if domain & CONTAINERS]
            free.append(syntax.either([free[0], *containers]))
        return free[depth]

    def _free_container(self, domain: int, value: Expr) -> Expr:
        syntax, brackets = self._syntax, "[]" if domain == ARRAY else "{}"
        loop: Move[int] = [value] if domain == ARRAY else [syntax.any_string, syntax.colon, value], 0
        elements, size = syntax.elements(0, lambda _: [loop], lambda _: True, brackets[1])
        return syntax.container(brackets, True, elements, size)
