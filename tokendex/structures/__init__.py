"""Structures for a whole turn: tool calls, response formats and choices, as XGrammar's structural tags.

Only the names in `__all__` are public. Describing a structure is light; the translator loads for a compile.
"""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING

from tokendex.expression import Builder, Expr, SpecialTokens
from tokendex.structures.describe import describe_structure as describe_structure
from tokendex.structures.documents import structure_documents as structure_documents

__all__ = ["choice", "response_format", "tool_calls"]

if TYPE_CHECKING:
    from tokendex.structures.builders import choice, response_format, tool_calls
    from tokendex.structures.builders import read_tools as read_tools
    from tokendex.structures.contents import LinkSchema
else:

    def __getattr__(name: str) -> object:
        """A hit on a structure that is already written needs no builder."""
        if name not in (*__all__, "read_tools"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("tokendex.structures.builders"), name)


def translate_structure(
    builder: Builder, text: str, options: Mapping[str, object], specials: SpecialTokens, link: LinkSchema
) -> tuple[Expr, tuple[str, ...]]:
    """The expression of a described structure, and its notes."""
    from tokendex.structures.formats import translate

    return translate(builder, text, options, specials, link)
