"""JSON's punctuation as expressions.

The *inside* of an array or an object is what follows its opening bracket and the gap after that.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

from tokendex.errors import PatternError, SchemaError
from tokendex.expression import EMPTY, NOTHING, QUOTED, Builder, Expr, charsets
from tokendex.regex import parse_regex, search_pattern
from tokendex.schema.logic import Place, refusal
from tokendex.schema.values import digits

_State = TypeVar("_State", bound=Hashable)
Move = tuple[Expr, _State]  # An item or a member, and the state after it.


class Run(NamedTuple):
    """The last elements of an array or an object, where nothing changes but their count."""

    element: Expr
    least: int
    most: int | None


def search(builder: Builder, pattern: str, place: Place, plane: int = QUOTED) -> Expr:
    """The texts in which a schema's pattern finds a match."""
    try:
        return search_pattern(builder, pattern, plane)
    except PatternError as error:
        raise refusal(place, f". {str(error).removesuffix('.')}", "change the pattern") from None


class Syntax:
    def __init__(self, builder: Builder, whitespace: str) -> None:
        self.builder = builder
        self.gap = self._gap(whitespace)
        self.quote = builder.literal('"')
        self.colon = builder.sequence([self.gap, builder.literal(":"), self.gap])
        self._comma = builder.literal(",", False, self.gap)
        self.character = builder.any_character(QUOTED)
        self.text = builder.any_text(QUOTED)
        self.any_string = self.string(self.text)

    def _gap(self, whitespace: str) -> Expr:
        builder = self.builder
        if whitespace == " ?":
            return builder.optional(builder.literal(" "))
        try:
            gap = builder.scope(parse_regex(builder, whitespace))
        except PatternError as error:
            raise SchemaError(f"The schema option whitespace is no regex that can be used. {error}") from None
        blank = builder.repeat(builder.chars(charsets.of(" \t\n\r")), 0, None)
        if not builder.is_empty(builder.difference(gap, blank)):
            gap = builder.intersection([gap, blank])
        if builder.is_empty(gap):
            raise SchemaError(
                f"The schema option whitespace={whitespace!r} matches nothing that JSON allows "
                "between tokens. Use spaces, tabs and line ends."
            )
        return gap

    def string(self, content: Expr) -> Expr:
        builder = self.builder
        return builder.concat(self.quote, builder.block(builder.concat(content, self.quote)))

    def word(self, text: str, tail: Expr = EMPTY) -> Expr:
        """The text as a string with its quotes, and then the tail."""
        builder = self.builder
        return builder.concat(self.quote, builder.literal(text, True, builder.concat(self.quote, tail)))

    def of_length(self, content: Expr, least: int, most: int | None) -> Expr:
        return self.builder.intersection([self.builder.repeat(self.character, least, most), content])

    def one_of(self, texts: Iterable[str]) -> Expr:
        """What stands between the quotes of any of the texts."""
        literal = self.builder.literal
        return self.builder.choice([literal(text, True) for text in texts])

    def constant(self, value: Any) -> Expr:
        builder = self.builder
        if isinstance(value, str):
            return self.word(value)
        if not isinstance(value, list | dict):
            builder.spend(4 + len(str(value)) * (1 + len(str(value)) // 100))
            return builder.choice(list(map(builder.literal, _spellings(value))))
        parts = [builder.literal("[" if isinstance(value, list) else "{"), self.gap]
        for position, element in enumerate(value):
            parts += [self._comma] if position else []
            parts += [self.constant(element), self.gap]
            if isinstance(value, dict):
                parts[-1:] = self.colon, self.constant(value[element]), self.gap
        parts.append(builder.literal("]" if isinstance(value, list) else "}"))
        return builder.sequence(parts)

    def after_element(self, ending: Expr, onward: Expr) -> Expr:
        """What follows an item or a member: the ending, which is the closer or NOTHING, or the next one."""
        builder = self.builder
        return builder.concat(self.gap, builder.choice((builder.concat(self._comma, onward), ending)))

    def run(self, run: Run, closer: Expr) -> Expr:
        """One element or more, and the closer."""
        if run.most == 0:
            return NOTHING
        most = None if run.most is None else run.most - 1
        return self.builder.concat(run.element, self._again(run.element, max(run.least - 1, 0), most, closer))

    def _again(self, element: Expr, least: int, most: int | None, tail: Expr) -> Expr:
        """What follows an element: so many more, and the tail. A comma alone tells that another comes."""
        builder = self.builder
        more = builder.repeat(builder.sequence([self._comma, element, self.gap]), least, most)
        return builder.sequence([self.gap, more, tail])

    def elements(
        self,
        start: _State,
        moves: Callable[[_State], list[Move[_State]] | Run],
        is_final: Callable[[_State], bool],
        closer: Expr,
    ) -> Expr:
        """One element or more and the closer, by a machine whose only cycles are loops."""
        builder = self.builder
        known: dict[_State, list[Move[_State]]] = {}
        after: dict[_State, Expr] = {}
        pending, first = [start], NOTHING
        while pending:
            state = pending[-1]
            if state in after:
                pending.pop()
            elif state in known:
                loop = builder.choice([element for element, target in known[state] if target == state])
                onward = builder.choice(
                    [builder.concat(each, after[target]) for each, target in known[state] if target != state]
                )
                ends = builder.concat(self._comma, onward), closer if is_final(state) else NOTHING
                after[state] = self._again(loop, 0, None, builder.choice(ends))
                if state == start:
                    first = builder.choice((builder.concat(loop, after[state]), onward))
            elif isinstance(found := moves(state), Run):
                if state == start:
                    return self.run(found, closer)
                after[state] = self._again(*found, closer)
            else:
                known[state] = found
                builder.spend(8 + 2 * len(found))
                pending += [target for _, target in found if target not in known]
        return first


def _spellings(value: bool | int | Decimal | None) -> list[str]:
    if value is None or isinstance(value, bool):
        return ["null" if value is None else str(value).lower()]
    if isinstance(value, int):
        return [format(Decimal(value), "f")]
    whole, fraction = digits(Fraction(value))
    sign = "-" if value < 0 else ""
    shortest = repr(float(value))
    return [f"{sign}{whole}.{fraction or 0}", *([shortest] if Decimal(shortest) == value else [])]
