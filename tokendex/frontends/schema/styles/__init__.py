"""A tool's arguments in the notations that model families write, by the same logic as JSON."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tokendex.frontends.expression import Builder, SpecialTokens
from tokendex.frontends.schema.emit import Writer
from tokendex.frontends.schema.logic import Formulas, Notes
from tokendex.frontends.schema.styles.custom import delimiters, tags_of
from tokendex.frontends.schema.styles.notation import Notation, Setting
from tokendex.frontends.schema.styles.python import PythonWriter
from tokendex.frontends.schema.styles.tag_writer import TagWriter
from tokendex.frontends.schema.styles.unquoted import Gemma
from tokendex.frontends.schema.styles.writer import NotationWriter

__all__ = ["delimiters", "writer_of"]


def writer_of(
    style: str | Mapping[str, Any], excludes: Sequence[str], specials: SpecialTokens
) -> Callable[[Builder, Formulas, Notes, Mapping[str, Any]], Writer]:
    def make(builder: Builder, formulas: Formulas, notes: Notes, options: Mapping[str, Any]) -> Writer:
        setting = Setting(builder, formulas, notes, options, tuple(excludes), specials)
        if tags := tags_of(style):
            return TagWriter(setting, tags)
        if quote := delimiters(style).get("quote"):
            return NotationWriter(Gemma(setting, quote))
        return PythonWriter(setting) if style == "python" else NotationWriter(Notation(setting))

    return make
