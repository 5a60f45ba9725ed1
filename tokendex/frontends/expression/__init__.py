"""The builder of expressions that every front end uses, and what a compile or a step may spend."""

from tokendex.frontends.expression import charsets
from tokendex.frontends.expression.builder import ANYTHING, EMPTY, NOTHING, Builder, Expr, Template
from tokendex.frontends.expression.charsets import CHARACTERS, QUOTED, CharSet
from tokendex.frontends.expression.free_text import text_before, text_without
from tokendex.frontends.expression.limits import (
    MAX_LENGTH,
    REGEX_WORK,
    SCHEMA_WORK,
    STEP_WORK,
    Limits,
    checked_limits,
    too_long,
)
from tokendex.frontends.expression.special_tokens import SpecialTokens

__all__ = [
    "ANYTHING",
    "CHARACTERS",
    "EMPTY",
    "MAX_LENGTH",
    "NOTHING",
    "QUOTED",
    "REGEX_WORK",
    "SCHEMA_WORK",
    "STEP_WORK",
    "Builder",
    "CharSet",
    "Expr",
    "Limits",
    "SpecialTokens",
    "Template",
    "charsets",
    "checked_limits",
    "text_before",
    "text_without",
    "too_long",
]
