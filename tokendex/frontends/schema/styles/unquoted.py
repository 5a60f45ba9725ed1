"""Notations that write strings and keys as they are, with no escapes: a delimiter ends them."""

from collections.abc import Sequence

from tokendex.frontends.expression import CHARACTERS, EMPTY, NOTHING, Expr, charsets
from tokendex.frontends.schema.logic import TRUE, Formula
from tokendex.frontends.schema.styles.notation import Notation, Setting
from tokendex.frontends.schema.values import ARRAY

GEMMAS_QUOTE = '<|"|>'
_CONTROLS = charsets.between("\0", "\x1f")
_SPACES = charsets.union(
    charsets.of(" \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"), charsets.between("\u2000", "\u200a")
)


class Unquoted(Notation):
    plane = 0
    is_json = False
    not_in_keys = ""

    def _new_line(self) -> Expr:
        """No template indents these notations."""
        return NOTHING

    def can_write_key(self, key: str) -> bool:
        # Parsers strip a key.
        return (
            bool(key) and key == key.strip() and set(key).isdisjoint(self.not_in_keys) and self.can_write(key)
        )

    def word(self, text: str, tail: Expr = EMPTY) -> Expr:
        return self.builder.literal(text, False, tail) if self.can_write_key(text) else NOTHING

    def keyed(self, key: str, rest: Expr) -> Expr:
        return self.builder.concat(self.before_key, super().keyed(key, rest))

    def after_key(self, key: str, value: Expr, rest: Expr = EMPTY) -> Expr:
        return self.builder.sequence([self.colon, value, rest])

    def writable_keys(self, keys: Formula, texts: Expr) -> Expr:
        """As a listed key, but with nothing that some style would have to escape."""
        builder = self.builder
        inner = charsets.difference(
            CHARACTERS, charsets.union(_CONTROLS, charsets.of(self.not_in_keys + '"&<>'))
        )
        edge = builder.chars(charsets.difference(inner, _SPACES))
        rest = builder.concat(builder.repeat(builder.chars(inner), 0, None), edge)
        names = builder.concat(edge, builder.optional(rest))
        return super().writable_keys(keys, builder.intersection([texts, names]))

    def unlisted_key(self, content: Expr) -> Expr:
        return self.builder.rule(content)

    def any_element(self, domain: int, value: Expr) -> Expr:
        if domain == ARRAY:
            return self.item(value)
        key = self.unlisted_key(self.writable_keys(TRUE, self.text))
        return self.builder.sequence([self.before_key, key, self.colon, value])

    def item(self, value: Expr) -> Expr:
        return value

    def unordered(
        self,
        members: list[tuple[int | None, Expr, Expr]],
        arcs: list[tuple[int, int, int, bool]],
        endings: Sequence[tuple[int, int | None, int, int | None]],
        precedences: list[tuple[int, int]],
        may_be_empty: bool,
    ) -> Expr:
        """An extra member has no word to be its head, so any number of them stand around the listed ones."""
        builder, gap, comma = self.builder, self.gap, self.comma
        extra = builder.choice(
            [builder.sequence([head, tail, gap]) for key, head, tail in members if key is None]
        )
        more = builder.repeat(builder.concat(comma, extra), 0, None)
        listed = [
            (key, head, builder.sequence([tail, gap, more])) for key, head, tail in members if key is not None
        ]
        some = NOTHING
        if listed:
            ends = [(state, None, 0, None) for state in dict.fromkeys(state for state, *_ in endings)]
            rule = builder.unordered(listed, builder.concat(comma, self.before_key), arcs, ends, precedences)
            some = builder.sequence(
                [builder.repeat(builder.concat(extra, comma), 0, None), self.before_key, rule]
            )
        only_extras = builder.concat(extra, more) if may_be_empty else NOTHING
        return self.closed(builder.choice((some, only_extras)), may_be_empty)


class Gemma(Unquoted):
    """JSON's brackets, with bare keys and a quote that no string holds."""

    not_in_keys = ":,{}[]"

    def __init__(self, setting: Setting, quote: str) -> None:
        self._quote = setting.framing(quote)
        super().__init__(setting.excluding(quote))
        self.before_key = EMPTY

    def string(self, content: Expr) -> Expr:
        builder = self.builder
        return builder.concat(self._quote, builder.block(builder.concat(content, self._quote)))
