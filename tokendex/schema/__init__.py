"""JSON Schema to expression. Describing a schema is light; the translator loads only for a compile."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from tokendex.expression import Builder, Expr
from tokendex.schema.describe import describe_schema, may_use_unicode
from tokendex.schema.options import SchemaOptions, named_documents
from tokendex.schema.uris import document_name

__all__ = [
    "SchemaOptions",
    "describe_schema",
    "document_name",
    "may_use_unicode",
    "reached_documents",
    "translate_schema",
]


def translate_schema(
    builder: Builder, text: str, options: Mapping[str, object]
) -> tuple[Expr, tuple[str, ...]]:
    """The expression of a described schema, and a note for each narrowing that is particular to it."""
    from tokendex.schema.translate import translate

    return translate(builder, text, options)


def reached_documents(
    text: str, given: Mapping[str, str], ignored: Collection[str], load: Callable[[str, str, str], str | None]
) -> dict[str, str]:
    """The given documents, and each other one that `load` has for a relative reference.

    `load` takes the document's name, that of the referring one ("" for the schema), and the path between them.
    """
    from tokendex.schema.read import Neighbours

    return Neighbours(text, named_documents(given), ignored, load).documents()
