"""JSON Schema to expression. Describing a schema is light; the translator loads only for a compile."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any

from tokendex.frontends.expression import Builder, Expr, SpecialTokens
from tokendex.frontends.schema import keywords
from tokendex.frontends.schema.describe import Described, Memo, compact_json, describe_schema, read_json
from tokendex.frontends.schema.options import KEY_ORDERS, SchemaOptions
from tokendex.frontends.schema.size import check_size

__all__ = [
    "KEY_ORDERS",
    "STYLES",
    "Described",
    "Memo",
    "SchemaOptions",
    "check_size",
    "compact_json",
    "delimiters_of",
    "describe_schema",
    "keywords",
    "placed_notes",
    "reached_documents",
    "read_json",
    "translate_arguments",
    "translate_schema",
]

STYLES = (
    *("json", "qwen_xml", "minimax_xml", "minimax_m3_xml", "deepseek_xml", "deepseek_v4_1_xml", "glm_xml"),
    *("cohere_xml", "kimi_k3_xml", "gemma", "python"),
)


@cache
def _translator() -> Callable[..., tuple[Expr, tuple[str, ...]]]:
    from tokendex.frontends.schema.translate import translate

    return translate


def translate_schema(
    builder: Builder, text: str, options: Mapping[str, object]
) -> tuple[Expr, tuple[str, ...]]:
    """The expression of a described schema, and a note for each narrowing that is particular to it."""
    return _translator()(builder, text, options)


def translate_arguments(
    builder: Builder,
    text: str,
    options: Mapping[str, object],
    style: str | Mapping[str, Any],
    excludes: Sequence[str],
    specials: SpecialTokens,
) -> tuple[Expr, tuple[str, ...]]:
    """The same for a tool's arguments in one of STYLES, whose strings and keys hold none of `excludes`.

    One result serves every structure that holds the schema, so its notes are templates for `placed_notes`.
    """
    if style == "json" and not excludes:
        return _translator()(builder, text, options, is_part=True)
    from tokendex.frontends.schema.styles import writer_of

    return _translator()(builder, text, options, writer_of(style, excludes, specials), is_part=True)


def delimiters_of(style: str | Mapping[str, Any]) -> dict[str, Any]:
    """For a parser: the `quote` of a style's strings, the fields of its `Tags`, or else nothing."""
    from tokendex.frontends.schema.styles import delimiters

    return delimiters(style)


def placed_notes(templates: Sequence[str], pointer: str) -> list[str]:
    """The notes of a schema that stands at this pointer of a structure."""
    from string import Template

    return [Template(each).safe_substitute(root=pointer) for each in templates]


def reached_documents(
    text: str, path: str, files: Mapping[str, str], ignored: Collection[str], read: Callable[[str], str]
) -> dict[str, str]:
    """The option `documents` for a schema's file: `files`, and each file that a relative `$ref` reaches."""
    from tokendex.frontends.schema.read import Neighbours

    return Neighbours(text, path, files, ignored, read).documents()
