"""The languages of single atoms on strings, such as patterns and formats, over decoded characters."""

from functools import cache

from tokendex.concurrency import cached_property
from tokendex.errors import LimitError, SchemaError
from tokendex.frontends.expression import Expr, Template
from tokendex.frontends.regex import parse_ecma
from tokendex.frontends.schema.emit.numbers import Numbers
from tokendex.frontends.schema.emit.syntax import Syntax, search
from tokendex.frontends.schema.formats import FORMATS
from tokendex.frontends.schema.formats.utf8 import Machine, of_bytes
from tokendex.frontends.schema.logic import Formula, Formulas, Kind, Notes

_MOST_WORK = 40_000  # To look for a contradiction.


@cache
def _format_template(pattern: str, plane: int) -> Template:
    """A format's pattern is long, and many schemas have it."""
    return Template(lambda builder: parse_ecma(builder, pattern, plane))


class Patterns:
    def __init__(self, syntax: Syntax, formulas: Formulas, notes: Notes, max_digits: int | None) -> None:
        self._syntax, self._builder = syntax, syntax.builder
        self._formulas, self._notes, self._max_digits = formulas, notes, max_digits
        self._searches: dict[str, Expr] = {}
        self._formats: dict[str, Expr] = {}

    @cached_property
    def _numbers(self) -> Numbers:
        return Numbers(self._builder, self._formulas, self._notes, self._max_digits, self._syntax.plane)

    def _format(self, pattern: str) -> Expr:
        if pattern not in self._formats:
            self._formats[pattern] = _format_template(pattern, self._syntax.plane).copy_into(self._builder)
        return self._formats[pattern]

    def _machine(self, machine: Machine) -> Expr:
        self._builder.spend(3 * sum(map(len, machine.rows)))
        return machine.build(self._builder, self._syntax.plane)

    def language(self, atom: Formula) -> tuple[Expr, int | None]:
        """Texts that satisfy the atom if they are no longer than the bound that comes with them."""
        if atom.kind == Kind.PATTERN:
            if (pattern := atom.args[0]) not in self._searches:
                self._searches[pattern] = search(self._builder, pattern, atom.places[0], self._syntax.plane)
            return self._searches[pattern], None
        if atom.kind == Kind.FORMAT:
            form = FORMATS[atom.args[0]]
            valid = form.valid
            return self._format(valid) if isinstance(valid, str) else self._machine(valid()), form.longest
        if atom.kind == Kind.BYTES:
            return self._machine(of_bytes(*atom.args)), None
        if atom.kind == Kind.NUMERAL:
            return self._numbers.numerals(atom.args[0]), None
        return self._syntax.one_of(atom.args), None

    def surely(self, atom: Formula) -> Expr:
        """Texts that all satisfy the atom."""
        language, longest = self.language(atom)
        return language if longest is None else self._syntax.of_length(language, 0, longest)

    def possibly(self, atom: Formula) -> Expr:
        """Texts among which are all that satisfy the atom."""
        if atom.kind == Kind.NUMERAL or (atom.kind == Kind.FORMAT and not atom.args[1]):
            return self._syntax.text
        if atom.kind == Kind.FORMAT and (plausible := FORMATS[atom.args[0]].plausible):
            return self._format(plausible)
        return self.surely(atom)

    def contradict(self, form: Formula, pattern: Formula) -> bool:
        """Whether it is plain that no text which any validator takes for the format matches the pattern."""
        builder, known = self._builder, FORMATS[form.args[0]]
        try:
            search, _ = self.language(pattern)
        except SchemaError:  # It is refused if it is ever written.
            return False
        # Mostly the first has texts, and is then written with no more work.
        both = (
            builder.intersection([self._format(each), search])
            for each in (known.valid, known.plausible)
            if isinstance(each, str)
        )
        return all(builder.can_afford(each, _MOST_WORK) and builder.is_empty(each) for each in both)

    def matches(self, atom: Formula, text: str) -> bool | None:
        try:
            surely, quoted = self.surely(atom), bool(self._syntax.plane)
            if self._builder.matches(surely, text, quoted):
                return True
            possibly = self.possibly(atom)
            return None if possibly != surely and self._builder.matches(possibly, text, quoted) else False
        except LimitError:
            self._formulas.interrupted.append(atom)
            raise
