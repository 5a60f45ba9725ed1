"""The contents of the strings that satisfy a projection, as expressions over decoded characters."""

from __future__ import annotations

from tokendex.automaton.expression import NOTHING, UNBOUNDED, Expr
from tokendex.schema.allowance import Allowance
from tokendex.schema.formats import FORMATS
from tokendex.schema.formula import Formula, Formulas, Kind, count_bounds
from tokendex.schema.syntax import CHARACTER_STATES, Syntax
from tokendex.schema.texts import Texts

# Counting characters repeats a pattern's states for each length. This bounds them all together.
_MOST_COUNTED_STATES = 8000
_SHORT = 100  # No bound on a length is narrowed below it for that reason.


class Strings:
    def __init__(self, syntax: Syntax, formulas: Formulas, texts: Texts, allowance: Allowance) -> None:
        self._syntax, self._expressions = syntax, syntax.expressions
        self._formulas, self._texts, self._allowance = formulas, texts, allowance
        self._contents: dict[Formula, tuple[Expr, int]] = {}

    def string(self, projection: Formula) -> Expr:
        return self._syntax.string(*self.content(projection))

    def content(self, projection: Formula) -> tuple[Expr, int]:
        """What stands between the quotes, NOTHING if no text does, and its size.

        Where no text is left, a narrowed format may be the cause, so each one gets a note.
        """
        content, size = self._content(projection)
        if not self._syntax.is_empty(content):
            return content, size
        for test in self._formulas.atoms(projection):
            self._note_format(test)
        return NOTHING, size

    def _note_format(self, test: Formula) -> None:
        atom = test.args[0] if test.kind is Kind.NOT else test
        if atom.kind is Kind.FORMAT and (omits := FORMATS[atom.args[0]].omits):
            negation = "its negation leaves out every text that a validator might take for the format"
            self._allowance.notes.add(
                f"narrowed to leave out {omits}" if atom is test else negation, atom.places
            )

    def _content(self, projection: Formula) -> tuple[Expr, int]:
        if projection not in self._contents:
            self._contents[projection] = self._build(projection)
        return self._contents[projection]

    def _build(self, projection: Formula) -> tuple[Expr, int]:
        self._expressions.budget.spend(15 + 4 * len(projection.args))
        if projection.kind is Kind.ANY:
            return self._either(projection.args)
        parts = projection.operands(Kind.ALL)
        least, most = count_bounds(projection)
        tests = [part for part in parts if part.kind not in (Kind.AT_LEAST, Kind.AT_MOST)]
        brief = most is not None or least > 1
        language = self._expressions.intersection([self._language(test, brief) for test in tests])
        states, longest, is_wide = self._texts.extent(language) if tests else (1, UNBOUNDED, True)
        each = CHARACTER_STATES if is_wide else 1
        bounding = [part for part in parts if part.kind is Kind.AT_MOST]
        if most is None or most >= longest:
            # A pattern can bound the length too, as `^.{0,65535}$` does.
            bounding = [test for test in tests if test.kind is Kind.PATTERN]
            most = longest if bounding and self._allowance.amounts.length < longest < UNBOUNDED else None
        if tests and most is None and not least:
            return language, states * each
        width = 1  # The states for each length.
        if tests and longest == UNBOUNDED and states < _MOST_COUNTED_STATES:
            width = min(states, _SHORT) if (most or least) <= _SHORT else self._texts.count_states(language)
        if most is not None:
            afford = max(_SHORT, _MOST_COUNTED_STATES // width)
            narrowed = self._allowance.at_most("length", least, most, bounding, afford)
            shorter = self._syntax.of_length(language, least, narrowed)
            most = most if narrowed < most and self._syntax.is_empty(shorter) else narrowed
        steps = least + 1 if most is None else min(most, longest)
        size = max(min(states, most or states), width * steps)
        return self._syntax.of_length(language, least, most), size * each

    def _either(self, choices: tuple[Formula, ...]) -> tuple[Expr, int]:
        # The opposite of a huge maxLength is a huge minLength, which is of no use beside other choices.
        short = [choice for choice in choices if count_bounds(choice)[0] <= self._allowance.amounts.length]
        if short and len(short) < len(choices):
            self._allowance.notes.add("a choice that only very long strings satisfy is left out")
        options = [self._content(choice) for choice in short or choices]
        return self._expressions.choice(content for content, _ in options), sum(size for _, size in options)

    def _language(self, test: Formula, brief: bool) -> Expr:
        if test.kind is Kind.ANY:
            return self._either(test.args)[0]
        if test.kind is Kind.UNSURE:
            return NOTHING
        if test.kind is Kind.NOT:
            return self._expressions.difference(self._syntax.text, self._texts.possibly(test.args[0]))
        if test.kind is Kind.FORMAT and FORMATS[test.args[0]].omits_much:
            self._note_format(test)
        return self._texts.surely(test, brief=brief)
