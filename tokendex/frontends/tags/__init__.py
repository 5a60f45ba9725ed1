"""XGrammar's structural tags. Describing one is light; the translator loads for a compile."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tokendex.frontends.expression import Builder, Expr, SpecialTokens
from tokendex.frontends.tags.describe import describe_structure, structure_documents

if TYPE_CHECKING:
    from tokendex.frontends.tags.contents import LinkSchema

__all__ = ["describe_structure", "structure_documents", "translate_structure"]


def translate_structure(
    builder: Builder, text: str, options: Mapping[str, object], specials: SpecialTokens, link: LinkSchema
) -> tuple[Expr, tuple[str, ...]]:
    """The expression of a described structure, and its notes."""
    from tokendex.frontends.tags.formats import translate

    return translate(builder, text, options, specials, link)
