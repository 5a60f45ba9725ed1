"""JSON whose strings and keys leave out some words, which is what every other notation starts from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from tokendex.concurrency import cached_property
from tokendex.frontends.expression import EMPTY, NOTHING, Builder, Expr, SpecialTokens
from tokendex.frontends.schema.emit import Syntax
from tokendex.frontends.schema.logic import Formula, Formulas, Notes
from tokendex.frontends.schema.styles.excludes import texts_without


class Setting(NamedTuple):
    """What the notations and writers of one translation share."""

    builder: Builder
    formulas: Formulas
    notes: Notes
    options: Mapping[str, Any]
    excludes: tuple[str, ...]
    specials: SpecialTokens

    def excluding(self, word: str) -> Setting:
        return self._replace(excludes=(*self.excludes, word))

    def framing(self, text: str, tail: Expr = EMPTY) -> Expr:
        """A literal in which a special token may stand for its text, unless it would end the generation."""
        builder, specials = self.builder, self.specials
        for start, _, token in specials.occurrences(text):
            if token in specials.eos:
                rest = builder.literal(text[start], False, self.framing(text[start + 1 :], tail))
                return specials.literal(builder, text[:start], rest)
        return specials.literal(builder, text, tail)


class Notation(Syntax):
    def __init__(self, setting: Setting) -> None:
        self.setting, options = setting, setting.options
        super().__init__(setting.builder, options["whitespace"], options["key_order"])
        self.any_string = self.string(self.writable)

    @cached_property
    def writable(self) -> Expr:
        """The texts that a string can have."""
        return texts_without(self.builder, self.setting.excludes, self.plane)

    def can_write(self, text: str) -> bool:
        if self.plane:
            return self.builder.matches(self.writable, text, True)
        return not any(word in text for word in self.setting.excludes)

    def can_write_key(self, key: str) -> bool:
        return self.can_write(key)

    def writable_keys(self, keys: Formula, texts: Expr) -> Expr:
        return self.builder.intersection([texts, self.writable])

    def word(self, text: str, tail: Expr = EMPTY) -> Expr:
        return super().word(text, tail) if self.can_write_key(text) else NOTHING
