"""The contents of the strings that satisfy a projection, as expressions over decoded characters."""

from tokendex.errors import LimitError
from tokendex.frontends.expression import ANYTHING, NOTHING, Expr
from tokendex.frontends.schema.emit.patterns import Patterns
from tokendex.frontends.schema.emit.syntax import Syntax
from tokendex.frontends.schema.formats import FORMATS
from tokendex.frontends.schema.logic import TRUE, Formula, Formulas, Kind, Notes, count_bounds, places_of

_COUNTS = (Kind.AT_LEAST, Kind.AT_MOST)
_MOST_TERMS = 64
# A pattern beside a length needs an automaton. The work for one attempt at it, at first and at most:
_LITTLE_WORK, _MUCH_WORK = 40_000, 400_000
# What a length narrows to where it must be unrolled. A short one can cut a huge automaton short.
_UNROLLED_LENGTHS = (1000, 300, 100)


def _has_length(atom: Formula) -> bool:
    return atom.kind in _COUNTS or (atom.kind == Kind.FORMAT and FORMATS[atom.args[0]].longest is not None)


class Strings:
    def __init__(
        self, syntax: Syntax, formulas: Formulas, patterns: Patterns, notes: Notes, max_length: int | None
    ) -> None:
        self._syntax, self._builder = syntax, syntax.builder
        self._formulas, self._patterns, self._notes = formulas, patterns, notes
        self._max_length = max_length
        self._contents: dict[tuple[Formula, Expr], Expr] = {}
        self._choices: dict[Formula, Expr] = {}

    def string(self, projection: Formula) -> Expr:
        return (
            self._syntax.any_string if projection is TRUE else self._syntax.string(self.content(projection))
        )

    def content(self, projection: Formula, within: Expr = ANYTHING) -> Expr:
        """What stands between the quotes, among the texts `within`. NOTHING if no text does.

        Where no text is left, a narrowed format may be the cause, so each one gets a note.
        """
        if (key := (projection, within)) not in self._contents:
            try:
                self._contents[key] = self._content(projection, within)
            except LimitError:
                self._formulas.interrupted.append(projection)
                raise
            if self._contents[key] == NOTHING and within == ANYTHING:
                for test in self._formulas.atoms(projection):
                    self._note_format(test)
        return self._contents[key]

    def _note_format(self, test: Formula) -> None:
        atom = test.args[0] if test.kind == Kind.NOT else test
        if atom.kind == Kind.FORMAT and (omits := FORMATS[atom.args[0]].omits):
            text = f"narrowed to leave out {omits}"
            if atom is not test:
                text = "its negation leaves out every text that a validator might take for the format"
            self._notes.add(f"{text}; write a 'pattern' in its place if you need those", atom.places)

    def _content(self, projection: Formula, within: Expr) -> Expr:
        """The core counts a length only at the top of an intersection, so choices of lengths move out."""
        self._builder.spend(10 + 2 * len(projection.args))
        if not projection.kinds & Kind.ANY:
            return self._term(projection, within, self._max_length)
        if projection.kind == Kind.ANY:
            options = self._not_too_long(projection.args, self._max_length)
            return self._builder.choice([self._content(option, within) for option in options])
        choices = [part for part in projection.operands(Kind.ALL) if part.kind == Kind.ANY]
        if any(_has_length(atom) for choice in choices for atom in self._formulas.atoms(choice)):
            terms, whole = self._formulas.terms(projection, _MOST_TERMS)
            if whole:
                return self._builder.choice([self._term(term, within, self._max_length) for term in terms])
        return self._term(projection, within, self._max_length)

    def _not_too_long(self, options: tuple[Formula, ...], length: int | None) -> tuple[Formula, ...]:
        """The opposite of a huge maxLength is a huge minLength, which is of no use beside other choices."""
        short = tuple(option for option in options if length is None or count_bounds(option)[0] <= length)
        if short and len(short) < len(options):
            lengths = [
                atom for option in options if option not in short for atom in self._formulas.atoms(option)
            ]
            self._notes.add(
                f"a choice of more than {length} characters is left out",
                places_of(atom for atom in lengths if atom.kind == Kind.AT_LEAST),
                "set max_length to change that",
            )
        return short or options

    def _term(self, term: Formula, within: Expr, max_length: int | None) -> Expr:
        builder, parts = self._builder, term.operands(Kind.ALL)
        least, most = count_bounds(term)
        tests = [part for part in parts if part.kind not in _COUNTS]
        if not tests and within == ANYTHING and max_length is None:
            return builder.repeat(self._syntax.character, least, most)
        languages = list(map(self._language, tests))
        language = builder.intersection([within, *[each for each, _ in languages]])
        most = min([bound for _, bound in [*languages, (language, most)] if bound is not None], default=None)

        # A pattern can bound the length too, as `^.{0,65535}$` does.
        longest, bounding = builder.longest(language), Kind.PATTERN
        if most is not None and (longest is None or most < longest):
            longest, bounding = most, Kind.AT_MOST
        else:
            most = None
        bounds = [part for part in parts if part.kind == bounding]
        if longest is not None and bounds and max_length is not None and max(least, max_length) < longest:
            allowed = max(least, max_length)
            if (shorter := self._counted(language, least, allowed, allowed, bounds)) != NOTHING:
                self._notes.add(f"narrowed to {allowed}", places_of(bounds), "set max_length to change that")
                return shorter
        return self._counted(language, least, most, longest, bounds)

    def _counted(
        self, language: Expr, least: int, most: int | None, longest: int | None, bounds: list[Formula]
    ) -> Expr:
        """The language's texts of these lengths, or only the shorter ones if its automaton is huge."""
        builder, syntax = self._builder, self._syntax
        if language == ANYTHING:
            return builder.repeat(syntax.character, least, most)
        content = syntax.of_length(language, least, most) if least or most is not None else language
        if longest is not None and not self._is_affordable(content, most):
            lengths = [length for length in _UNROLLED_LENGTHS if least <= length < longest]
            lengths += [least] * (_UNROLLED_LENGTHS[-1] < least < longest)
            for length in lengths:
                shorter = syntax.of_length(language, least, length)
                if builder.can_afford(shorter, _MUCH_WORK, True) and not builder.is_empty(shorter):
                    text = f"narrowed to {length}, as longer texts of this pattern are too costly"
                    self._notes.add(f"{text}; simplify the pattern", places_of(bounds))
                    return shorter
        return NOTHING if builder.is_empty(content) else content

    def _is_affordable(self, content: Expr, most: int | None) -> bool:
        ways = (False, True) if most is not None and most <= _UNROLLED_LENGTHS[0] else (False,)
        return any(
            self._builder.can_afford(content, work, unroll)
            for work in (_LITTLE_WORK, _MUCH_WORK)
            for unroll in ways
        )

    def _language(self, test: Formula) -> tuple[Expr, int | None]:
        if test.kind == Kind.ANY:
            return self._inner_choice(test), None
        if test.kind == Kind.UNSURE:
            return NOTHING, None
        if test.kind == Kind.NOT:
            return self._builder.difference(self._syntax.text, self._patterns.possibly(test.args[0])), None
        if test.kind == Kind.FORMAT and FORMATS[test.args[0]].omits_much:
            self._note_format(test)
        return self._patterns.language(test)

    def _inner_choice(self, choice: Formula) -> Expr:
        """A choice inside an intersection, where its lengths are unrolled."""
        if choice not in self._choices:
            length = _UNROLLED_LENGTHS[0] if self._max_length is None else self._max_length
            self._builder.spend(10 * len(choice.args))
            options = [self._term(each, ANYTHING, length) for each in self._not_too_long(choice.args, length)]
            self._choices[choice] = self._builder.choice(options)
        return self._choices[choice]
