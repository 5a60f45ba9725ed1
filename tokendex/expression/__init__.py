"""The builder of expressions that every front end uses, and what a compile or a step may spend."""

from tokendex.expression import charsets
from tokendex.expression.builder import ANY_SYMBOL, ANYTHING, EMPTY, NOTHING, Builder, Expr
from tokendex.expression.charsets import CHARACTERS, QUOTED, CharSet
from tokendex.expression.free_text import text_before, text_without
from tokendex.expression.limits import (
    MAX_LENGTH,
    REGEX_WORK,
    SCHEMA_WORK,
    STEP_WORK,
    Limits,
    check_length,
    checked_limits,
)
from tokendex.expression.special_tokens import SpecialTokens
from tokendex.expression.template import Template

__all__ = [
    "ANYTHING",
    "ANY_SYMBOL",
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
    "check_length",
    "checked_limits",
    "text_before",
    "text_without",
]
