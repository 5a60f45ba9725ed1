"""The XML styles' punctuation. A value runs from the end of its opening tag through its closing tag."""

from __future__ import annotations

from copy import copy

from tokendex.frontends.expression import EMPTY, NOTHING, Expr
from tokendex.frontends.schema.logic import Formula
from tokendex.frontends.schema.styles.notation import Setting
from tokendex.frontends.schema.styles.tags import Tags
from tokendex.frontends.schema.styles.unquoted import Unquoted
from tokendex.frontends.schema.values import STRING

ITEM = "item"  # The name of an array's elements, where they have one.


class Xml(Unquoted):
    def __init__(self, setting: Setting, tags: Tags) -> None:
        builder, framing = setting.builder, setting.framing
        self._tags, self.not_in_keys = tags, tags.not_in_keys
        self._escapes = str.maketrans(dict(tags.escapes))
        self._closing = self._closer = framing(tags.closing)
        super().__init__(setting.excluding(tags.marker or tags.closing))
        # Templates that nest tags write nothing between them, and the others at most a line end.
        line_end = builder.optional(builder.literal("\n"))
        self.gap, self.comma = EMPTY if tags.before_item else line_end, EMPTY
        self._padding = line_end if tags.is_padded else EMPTY
        self.before_key = framing(tags.before_key)
        self.colon = framing(tags.after_key, line_end if tags.has_key_tag else EMPTY)

    def outermost(self) -> Xml:
        """The same for the arguments themselves, which no tag of theirs closes."""
        outermost = copy(self)
        outermost._closer = EMPTY
        return outermost

    def opened(self, domain: int, rest: Expr) -> Expr:
        return self.setting.framing(self._tags.openings[domain], rest)

    def closer(self, domain: int) -> Expr:
        return self._closer

    def string(self, content: Expr) -> Expr:
        # No delimiter overlaps itself, so the first one after a content that holds none is this one.
        return self.opened(STRING, self.builder.block(self.builder.concat(content, self._closing)))

    def padded_string(self, content: Expr) -> Expr:
        builder = self.builder
        rest = builder.block(builder.concat(content, builder.literal("\n", False, self._closing)))
        return self.opened(STRING, builder.literal("\n", False, rest))

    def json(self, domain: int, text: Expr) -> Expr:
        return self.opened(domain, self.builder.sequence([self._padding, text, self._padding, self._closing]))

    def item(self, value: Expr) -> Expr:
        rest = self.builder.concat(value, self._tag_name(ITEM, EMPTY))
        return self.setting.framing(self._tags.before_item, rest)

    def can_write_key(self, key: str) -> bool:
        return super().can_write_key(key) and not (self._tags.marker and key.startswith("/"))

    def word(self, text: str, tail: Expr = EMPTY) -> Expr:
        if not self.can_write_key(text):
            return NOTHING
        return self.builder.literal(text.translate(self._escapes), False, tail)

    def after_key(self, key: str, value: Expr, rest: Expr = EMPTY) -> Expr:
        return super().after_key(key, value, self._tag_name(key, rest))

    def _tag_name(self, key: str, rest: Expr) -> Expr:
        """The end of a closing tag that repeats its key."""
        return self.builder.literal(f"{key}>", False, rest) if self._tags.marker else rest

    def writable_keys(self, keys: Formula, texts: Expr) -> Expr:
        if not self._tags.marker:
            return super().writable_keys(keys, texts)
        text = "it has no unlisted keys, as this style's closing tags repeat each key"
        self.setting.notes.add(f"{text}; list the keys in 'properties'")
        return NOTHING
