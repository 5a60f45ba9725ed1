"""JSON Schema to expression. Describing a schema is light; the translator loads only for a compile."""

from __future__ import annotations

from collections.abc import Mapping

from tokendex.expression import Builder, Expr
from tokendex.schema.describe import describe_schema
from tokendex.schema.options import SchemaOptions

__all__ = ["SchemaOptions", "describe_schema", "translate_schema"]


def translate_schema(
    builder: Builder, text: str, options: Mapping[str, object]
) -> tuple[Expr, tuple[str, ...]]:
    """The expression of a described schema, and a note for each narrowing that is particular to it."""
    from tokendex.schema.translate import translate

    return translate(builder, text, options)
