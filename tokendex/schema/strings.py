"""The contents of the strings that satisfy a projection, as expressions over decoded characters."""

from __future__ import annotations

from tokendex.automaton.charsets import QUOTED
from tokendex.automaton.expression import (
    AHEAD,
    BEHIND,
    BOTH,
    CHARS,
    CHOICE,
    CONCAT,
    EMPTY,
    NOTHING,
    REPEAT,
    SCOPE,
    UNBOUNDED,
    Expr,
)
from tokendex.errors import PatternError
from tokendex.schema.allowance import Allowance
from tokendex.schema.ecma import search
from tokendex.schema.formats import FORMATS
from tokendex.schema.formula import Formula, Formulas, Kind, count_bounds
from tokendex.schema.numbers import Numbers
from tokendex.schema.report import Notes, refusal
from tokendex.schema.syntax import CHARACTER_STATES, Syntax

# Counting characters repeats a pattern's states for each length. This bounds them all together.
_MOST_COUNTED_STATES = 12_000


class Texts:
    """The languages of the atoms on strings. They do not depend on the allowance."""

    def __init__(self, syntax: Syntax, formulas: Formulas, notes: Notes, max_digits: int) -> None:
        self._syntax, self._expressions, self._notes = syntax, syntax.expressions, notes
        self._numbers = lambda: Numbers(syntax, formulas, notes, max_digits, QUOTED)
        self._searches: dict[str, Expr] = {}

    def _search(self, pattern: str, atom: Formula) -> Expr:
        if pattern not in self._searches:
            try:
                self._searches[pattern] = search(self._expressions, pattern)
            except PatternError as error:
                raise refusal(
                    atom.places[0], f". {str(error).removesuffix('.')}", "change the pattern"
                ) from None
        return self._searches[pattern]

    def surely(self, atom: Formula, *, brief: bool = False) -> Expr:
        """Texts that all satisfy the atom."""
        if atom.kind is Kind.PATTERN:
            return self._search(atom.args[0], atom)
        if atom.kind is Kind.FORMAT:
            form = FORMATS[atom.args[0]]
            return self._search(f"^(?:{form.brief if brief and form.brief else form.valid})$", atom)
        if atom.kind is Kind.NUMERAL:
            return self._numbers().numerals(atom.args[0])
        return self._expressions.choice(self._expressions.literal(text, quoted=True) for text in atom.args)

    def possibly(self, atom: Formula) -> Expr:
        """Texts among which are all that satisfy the atom."""
        if atom.kind is Kind.FORMAT and (plausible := FORMATS[atom.args[0]].plausible):
            return self._search(f"^(?:{plausible})$", atom)
        return self._syntax.text if atom.kind is Kind.NUMERAL else self.surely(atom)

    def matches(self, atom: Formula, text: str) -> bool | None:
        surely, possibly = self.surely(atom), self.possibly(atom)
        if self._syntax.decider.matches(surely, text, quoted=True):
            return True
        return (
            None
            if possibly != surely and self._syntax.decider.matches(possibly, text, quoted=True)
            else False
        )


class Strings:
    def __init__(self, syntax: Syntax, texts: Texts, allowance: Allowance) -> None:
        self._syntax, self._expressions = syntax, syntax.expressions
        self._texts, self._allowance = texts, allowance
        self._character: Expr = self._expressions.nodes[syntax.text][1]
        self._contents: dict[Formula, tuple[Expr, int]] = {}

    def string(self, projection: Formula) -> Expr:
        return self._syntax.string(*self.content(projection))

    def content(self, projection: Formula) -> tuple[Expr, int]:
        """What stands between the quotes, NOTHING if no text does, and its size."""
        if projection not in self._contents:
            content, size = self._content(projection)
            self._contents[projection] = NOTHING if self._syntax.decider.is_empty(content) else content, size
        return self._contents[projection]

    def _content(self, projection: Formula) -> tuple[Expr, int]:
        expressions = self._expressions
        if projection.kind is Kind.ANY:
            # The opposite of a huge maxLength is a huge minLength, which is of no use beside other choices.
            short = [
                part for part in projection.args if count_bounds(part)[0] <= self._allowance.amounts.length
            ]
            if short and len(short) < len(projection.args):
                self._allowance.notes.add("a choice that only very long strings satisfy is left out")
            options = [self._content(part) for part in short or projection.args]
            return expressions.choice(content for content, _ in options), sum(size for _, size in options)
        parts = projection.operands(Kind.ALL)
        least, most = count_bounds(projection)
        counted = [part for part in parts if part.kind in (Kind.AT_LEAST, Kind.AT_MOST)]
        others = [part for part in parts if part not in counted]
        languages = [self._language(part, brief=most is not None or least > 1) for part in others]
        shapes = [self._shape(language) for language in languages]
        states = sum(states for states, _, _ in shapes) or 1
        longest = min([longest for _, longest, _ in shapes], default=UNBOUNDED)
        each = CHARACTER_STATES if all(wide for _, _, wide in shapes) else 1
        bounding = [part for part in counted if part.kind is Kind.AT_MOST]
        if most is not None and most >= longest:
            most = None
        if (
            most is None
            and self._allowance.amounts.length < longest < UNBOUNDED
            and others[0].kind is Kind.PATTERN
        ):
            most, bounding = longest, others
        if most is not None:
            narrowed = self._narrowed(least, most, states if longest == UNBOUNDED else 1, bounding)
            if narrowed < most and languages:
                count = expressions.repeat(self._character, least, narrowed)
                if self._syntax.decider.is_empty(expressions.intersection([count, *languages])):
                    narrowed = most
            most = narrowed
        lengths = expressions.repeat(self._character, least, most)
        if languages and lengths == self._syntax.text:
            return expressions.intersection(languages), states * each
        size = min(states, 20) * (least + 1 if most is None else most) if longest == UNBOUNDED else states
        return expressions.intersection([lengths, *languages]), max(size, min(states, most or states)) * each

    def _narrowed(self, least: int, most: int, states: int, atoms: list[Formula]) -> int:
        return self._allowance.at_most("length", least, most, atoms)

    def _language(self, formula: Formula, *, brief: bool) -> Expr:
        if formula.kind is Kind.ANY:
            return self._content(formula)[0]
        if formula.kind is Kind.UNSURE:
            return NOTHING
        if formula.kind is Kind.NOT:
            return self._expressions.difference(self._syntax.text, self._texts.possibly(formula.args[0]))
        if formula.kind is Kind.FORMAT and (narrowing := FORMATS[formula.args[0]].narrowing):
            self._allowance.notes.add(narrowing, formula.places)
        return self._texts.surely(formula, brief=brief)

    def _shape(self, language: Expr) -> tuple[int, int, bool]:
        """About how many states a language has, a bound on its longest text, and whether it goes beyond ASCII."""
        nodes = self._expressions.nodes
        shapes: dict[Expr, tuple[int, int, bool]] = {}
        pending = [language]
        while pending:
            kind, first, second = nodes[expr := pending[-1]]
            inner = {
                CONCAT: (first, second),
                CHOICE: first,
                BOTH: first,
                REPEAT: (first,),
                SCOPE: (first,),
            }.get(kind, ())
            if waiting := [part for part in inner if part not in shapes]:
                pending += waiting
                continue
            pending.pop()
            self._expressions.budget.spend(3)
            states, lengths, wides = (
                zip(*[shapes[part] for part in inner], strict=True) if inner else ((), (), ())
            )
            if kind == CHARS:
                shapes[expr] = 1, 1, first[-1] > QUOTED + 128
            elif kind == REPEAT:
                times = max(1, second[0]) if second[1] == UNBOUNDED else second[1]
                shapes[expr] = states[0] * times, min(UNBOUNDED, lengths[0] * second[1]), wides[0]
            elif kind == BOTH:
                shapes[expr] = sum(states), min(lengths), all(wides)
            elif inner:
                longest = min(UNBOUNDED, sum(lengths)) if kind == CONCAT else max(lengths)
                shapes[expr] = sum(states), longest, any(wides)
            else:
                shapes[expr] = (
                    (0, 0, False) if expr <= EMPTY or kind in (AHEAD, BEHIND) else (1, UNBOUNDED, True)
                )
        return shapes[language]
