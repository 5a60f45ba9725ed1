"""Python's keywords, as in `(city="Oslo", days=[1, 2], exact=True)`.

Templates mix Python's spellings with JSON's, so a value may have either: `True` or `true`, and either quote.
"""

from functools import partial
from typing import Any

from tokendex.concurrency import cached_property
from tokendex.frontends.expression import ANYTHING, EMPTY, NOTHING, Expr
from tokendex.frontends.regex import parse_ecma
from tokendex.frontends.schema.logic import FALSE, TRUE, Formula
from tokendex.frontends.schema.styles.notation import Notation, Setting
from tokendex.frontends.schema.styles.unquoted import Unquoted
from tokendex.frontends.schema.styles.writer import NotationWriter
from tokendex.frontends.schema.values import OBJECT, STRING

_IN_SINGLE_QUOTES = r"""(?:[^'\\\0-\x08\x0b-\x1f]|\\['"\\bfnrt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4})*"""
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


class _Keywords(Unquoted):
    not_in_keys = "=,()[]{}'\"" + _SPACES

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.before_key = EMPTY
        self.colon = self.builder.literal("=")

    def opened(self, domain: int, rest: Expr) -> Expr:
        return self.builder.literal("(", False, rest)

    def closer(self, domain: int) -> Expr:
        return self.builder.literal(")")


class _Literals(Notation):
    is_json = False

    def constant(self, value: Any) -> Expr:
        python = self.builder.literal(str(value)) if value is None or isinstance(value, bool) else NOTHING
        return self.builder.choice((super().constant(value), python))


class _ValueWriter(NotationWriter):
    def _typed(self, formula: Formula, domain: int, depth: int | None) -> Expr:
        texts = super()._typed(formula, domain, depth)
        if domain != STRING:
            return texts
        return self._builder.choice((texts, self._in_single_quotes(self._logic.project(formula, domain))))

    def _in_single_quotes(self, projection: Formula) -> Expr:
        """A string under a constraint has JSON's escapes, so it needs double quotes to hold a single one."""
        builder, setting = self._builder, self._notation.setting
        if projection is TRUE and not setting.excludes:
            contents = [builder.scope(parse_ecma(builder, _IN_SINGLE_QUOTES))]
        else:
            contents = self._contents(projection, self._without_single_quote)
        quote = builder.literal("'")
        return builder.choice(
            [builder.concat(quote, builder.block(builder.concat(each, quote))) for each in contents]
        )

    @cached_property
    def _without_single_quote(self) -> Expr:
        builder = self._builder
        holds_one = builder.concat(ANYTHING, builder.literal("'", True, ANYTHING))
        return builder.difference(self._notation.text, holds_one)

    def _free_value(self, rests: dict[int, Expr]) -> Expr:
        words = map(self._builder.literal, ("None", "True", "False"))
        return self._builder.choice([super()._free_value(rests), self._in_single_quotes(TRUE), *words])


class PythonWriter(NotationWriter):
    def __init__(self, setting: Setting) -> None:
        super().__init__(_Keywords(setting))
        self._value_writer = _ValueWriter(_Literals(setting))

    def _value(self, formula: Formula, depth: int | None) -> Expr:
        return self._value_writer._value(formula, depth)

    def _define_deferred(self) -> bool:
        return self._value_writer._define_deferred()

    def _root(self, formula: Formula) -> Expr:
        """The members of an object. Only a schema that allows none gives a bare value."""
        if (projection := self._logic.project(formula, OBJECT)) is FALSE:
            return self._value(formula, self._max_depth)
        self._notes.writing.append(formula)
        try:
            container, _ = self._resolved(projection, OBJECT, self._max_depth)
            if container.projection is FALSE:
                return NOTHING
            inside = self._inside(self._context, container, partial(self._value, depth=container.depth))
            return self._syntax.opened(OBJECT, self._builder.concat(self._syntax.gap, inside))
        finally:
            self._notes.writing.pop()
