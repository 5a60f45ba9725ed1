"""Structures for an answer that calls no tool."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any

from tokendex.errors import SchemaError, UsageError, excerpt
from tokendex.structures.builders.tags import any_text, either, json_schema, plain_schema, structural_tag


def response_format(envelope: object) -> dict[str, Any]:
    """The structure of OpenAI's `response_format`, or of the `text.format` of its Responses API."""
    if isinstance(envelope, type):  # As OpenAI's client takes a Pydantic model.
        return _of_schema(envelope)
    if hasattr(envelope, "model_dump"):
        envelope = envelope.model_dump(by_alias=True)
    match envelope:
        case {"type": "text"}:
            return structural_tag(any_text())
        case {"type": "json_object"}:
            return structural_tag(json_schema({"type": "object"}))
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            return _of_schema(schema)
        case {"type": "json_schema", **fields}:
            return _of_schema(fields.get("schema"))
        case Mapping() if envelope.get("type") == "structural_tag":
            return dict(envelope)
    raise SchemaError(
        "A response format is a dict whose 'type' is text, json_object, json_schema or structural_tag, "
        f"not {excerpt(envelope)}. Pass a schema itself to get_json_index."
    )


def _of_schema(schema: object) -> dict[str, Any]:
    if schema is None:
        raise SchemaError(
            "The response format has no 'schema'. "
            'Write {"type": "json_schema", "json_schema": {"name": ..., "schema": ...}}.'
        )
    return structural_tag(json_schema(schema if type(schema) is dict else plain_schema(schema)))


def choice(strings: Iterable[str]) -> dict[str, Any]:
    """The structure of exactly one of the strings, each taken literally."""
    if isinstance(strings, str | bytes) or not isinstance(strings, Iterable):
        raise UsageError(
            f'choice takes several strings, not {excerpt(strings)}. Pass a list, as ["yes", "no"].'
        )
    options = list(strings)
    if not options:
        raise UsageError("choice got no strings, so nothing could be written. Pass at least one.")
    for option in options:
        if not isinstance(option, str):
            raise UsageError(
                f"choice takes only strings, not {excerpt(option)}. Pass the text to be written."
            )
    # A set's order differs between processes, and so would the key.
    return structural_tag(either(*(sorted(options) if isinstance(strings, Set) else dict.fromkeys(options))))
