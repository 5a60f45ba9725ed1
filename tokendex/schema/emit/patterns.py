"""The languages of single atoms on strings, over decoded characters, and how large such languages are."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from tokendex.automaton.charsets import QUOTED
from tokendex.automaton.derivatives import Derivatives
from tokendex.automaton.expression import (
    AHEAD,
    BEHIND,
    BOTH,
    CHARS,
    CHOICE,
    CONCAT,
    CONSTANT,
    REPEAT,
    SCOPE,
    UNBOUNDED,
    Expr,
)
from tokendex.automaton.graph import explore
from tokendex.schema.ecma import search
from tokendex.schema.formats import FORMATS
from tokendex.schema.formula import Formula, Formulas, Kind
from tokendex.schema.numbers import Numbers
from tokendex.schema.report import Notes
from tokendex.schema.syntax import Syntax


class Extent(NamedTuple):
    """What can be told of a language from its expression alone."""

    states: int  # Roughly.
    longest: int  # No text is longer.
    is_wide: bool  # Whether it may go beyond ASCII.


class Texts:
    """All of this is the same under every allowance."""

    def __init__(self, syntax: Syntax, formulas: Formulas, notes: Notes, max_digits: int) -> None:
        self._syntax, self._expressions = syntax, syntax.expressions
        self._formulas, self._notes, self._max_digits = formulas, notes, max_digits
        self._searches: dict[str, Expr] = {}
        self._extents: dict[Expr, Extent] = {}
        self._states: dict[Expr, int] = {}

    @cached_property
    def _numbers(self) -> Numbers:
        return Numbers(self._syntax, self._formulas, self._notes, self._max_digits, QUOTED)

    def _search(self, pattern: str, atom: Formula) -> Expr:
        if pattern not in self._searches:
            self._searches[pattern] = search(self._expressions, pattern, atom.places[0])
        return self._searches[pattern]

    def surely(self, atom: Formula, *, brief: bool = False) -> Expr:
        """Texts that all satisfy the atom."""
        if atom.kind is Kind.PATTERN:
            return self._search(atom.args[0], atom)
        if atom.kind is Kind.FORMAT:
            form = FORMATS[atom.args[0]]
            valid = self._search(f"^(?:{form.brief if brief and form.brief else form.valid})$", atom)
            return self._syntax.of_length(valid, 0, form.longest) if form.longest else valid
        if atom.kind is Kind.NUMERAL:
            return self._numbers.numerals(atom.args[0])
        return self._syntax.one_of(atom.args)

    def possibly(self, atom: Formula) -> Expr:
        """Texts among which are all that satisfy the atom."""
        if atom.kind is Kind.NUMERAL or (atom.kind is Kind.FORMAT and not atom.args[1]):
            return self._syntax.text
        if atom.kind is Kind.FORMAT and (plausible := FORMATS[atom.args[0]].plausible):
            return self._search(f"^(?:{plausible})$", atom)
        return self.surely(atom)

    def matches(self, atom: Formula, text: str) -> bool | None:
        surely, possibly, matches = self.surely(atom), self.possibly(atom), self._syntax.decider.matches
        if matches(surely, text, quoted=True):
            return True
        return None if possibly != surely and matches(possibly, text, quoted=True) else False

    def count_states(self, language: Expr) -> int:
        if language not in self._states:
            self._expressions.budget.spend(50 + len(self._expressions.bounds) // 4)
            self._states[language] = len(explore(Derivatives(self._expressions), language).labels)
        return self._states[language]

    def extent(self, language: Expr) -> Extent:
        nodes, extents, pending = self._expressions.nodes, self._extents, [language]
        while pending:
            kind, first, second = nodes[expr := pending[-1]]
            inner = (first, second) if kind == CONCAT else (first,) if kind in (REPEAT, SCOPE) else ()
            inner = first if kind in (CHOICE, BOTH) else inner
            if expr not in extents and (waiting := [part for part in inner if part not in extents]):
                pending += waiting
            elif pending.pop() not in extents:
                self._expressions.budget.spend(4 + len(inner))
                extents[expr] = self._extent(expr, [extents[part] for part in inner])
        return extents[language]

    def _extent(self, expr: Expr, parts: list[Extent]) -> Extent:
        kind, first, second = self._expressions.nodes[expr]
        if kind == CHARS:
            return Extent(1, 1, first[-1] > QUOTED + 128)
        if not parts:
            return Extent(0, 0, False) if kind in (CONSTANT, AHEAD, BEHIND) else Extent(1, UNBOUNDED, True)
        states, lengths, wides = zip(*parts, strict=True)
        if kind == REPEAT:
            times = max(1, second[0]) if second[1] == UNBOUNDED else second[1]
            return Extent(states[0] * times, min(UNBOUNDED, lengths[0] * second[1]), wides[0])
        if kind == BOTH:
            return Extent(sum(states), min(lengths), all(wides))
        return Extent(
            sum(states), min(UNBOUNDED, sum(lengths)) if kind == CONCAT else max(lengths), any(wides)
        )
