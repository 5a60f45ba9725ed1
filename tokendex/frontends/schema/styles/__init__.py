"""A tool's arguments in the notations that model families write, by the same logic as JSON."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tokendex.frontends.expression import Builder, SpecialTokens
from tokendex.frontends.schema.emit import Writer
from tokendex.frontends.schema.logic import Formulas, Notes
from tokendex.frontends.schema.styles.notation import Notation, Setting
from tokendex.frontends.schema.styles.tag_writer import TagWriter
from tokendex.frontends.schema.styles.tags import TAGS
from tokendex.frontends.schema.styles.unquoted import Gemma
from tokendex.frontends.schema.styles.writer import NotationWriter

__all__ = ["writer_of"]

_BRACKETED = {"json": Notation, "gemma": Gemma}


def writer_of(
    style: str, excludes: Sequence[str], specials: SpecialTokens
) -> Callable[[Builder, Formulas, Notes, Mapping[str, Any]], Writer]:
    def make(builder: Builder, formulas: Formulas, notes: Notes, options: Mapping[str, Any]) -> Writer:
        setting = Setting(builder, formulas, notes, options, tuple(excludes), specials)
        return (
            TagWriter(setting, TAGS[style]) if style in TAGS else NotationWriter(_BRACKETED[style](setting))
        )

    return make
