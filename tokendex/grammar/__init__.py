"""GBNF and Lark to expression. Describing a grammar is light; the readers load only for a compile."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, TypeAlias

from tokendex.errors import GrammarError
from tokendex.expression import Builder, Expr, SpecialTokens

__all__ = ["Syntax", "describe_grammar", "translate_grammar"]

Syntax: TypeAlias = Literal["gbnf", "lark"]


def describe_grammar(grammar: str, syntax: str) -> str:
    """The text that keys its index."""
    if syntax not in ("gbnf", "lark"):
        raise GrammarError(f'syntax must be "gbnf" or "lark", not {syntax!r:.80}.')
    return grammar


def translate_grammar(
    builder: Builder, text: str, syntax: str, specials: SpecialTokens, schema_options: Mapping[str, object]
) -> tuple[Expr, tuple[str, ...]]:
    """The expression of a described grammar, and its notes. The options are for the schemas within it."""
    raise NotImplementedError
