"""A grammar's texts as the content of a JSON string."""

from collections.abc import Sequence
from typing import Any, NoReturn

from tokendex.errors import GrammarError
from tokendex.frontends.expression import EMPTY, NOTHING, QUOTED, Builder, Expr, charsets


class EscapingBuilder:
    """Stands for a builder, and puts each character on the plane of JSON strings."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._builder, name)

    def chars(self, bounds: Sequence[int]) -> Expr:
        if bounds and bounds[-1] > QUOTED:
            self._refuse()
        return self._builder.chars(charsets.quoted(tuple(bounds)))

    def symbol(self, code: int) -> Expr:
        return self.chars((code, code + 1))

    def literal(self, text: str, quoted: bool = False, tail: Expr = EMPTY) -> Expr:
        return self._refuse() if quoted else self._builder.literal(text, True, tail)

    def any_character(self, plane: int = 0) -> Expr:
        return self._refuse() if plane else self._builder.any_character(QUOTED)

    def any_text(self, plane: int = 0) -> Expr:
        return self._builder.repeat(self.any_character(plane), 0, None)

    def matches(self, expr: Expr, text: str, quoted: bool = False) -> bool:
        return self._builder.matches(expr, text, True)

    def special(self, token: int) -> Expr:
        return NOTHING

    def _refuse(self, *_: object) -> NoReturn:
        raise GrammarError(
            "A grammar inside a JSON string cannot hold a JSON Schema or name tokens",
            remedy="Write that part as rules",
        )

    tokens = guard = _refuse
