"""Structures for an answer that calls no tool."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from enum import EnumType
from typing import Any, Literal, get_args, get_origin

from tokendex.errors import SchemaError, UsageError, excerpt
from tokendex.structures.client_schemas import client_schema
from tokendex.structures.records import as_dict, field, may_hold_a_schema
from tokendex.structures.tags import any_text, either, exact_schema, json_schema, structural_tag

_HOLD_THE_FORMAT = ("format", "textFormat")  # In OpenAI's `text`, and in Anthropic's and Bedrock's configs.
_HOLD_THE_SCHEMA = (
    *("schema", "schema_", "structure"),
    *("response_schema", "responseSchema", "response_json_schema", "responseJsonSchema"),
)
_MIME_TYPES = {"text/plain": "text", "application/json": "json_object"}  # Gemini's.
_LABELS = frozenset({"name", "description", "strict"})


def response_format(envelope: object) -> dict[str, Any]:
    """The structure of a request's `response_format`, or of what another API has in its place."""
    if isinstance(envelope, type):  # As OpenAI's client takes a Pydantic model.
        return _of_schema(envelope)
    given = as_dict(envelope)
    match found := _within(given) if isinstance(given, Mapping) and given.get("type") is None else given:
        case None | "":
            return structural_tag(any_text())
        case {"type": "structural_tag"}:
            return dict(found)
        case {"type": "text" | "json_object" | "json_schema"}:
            return _of_envelope(found)
        # Ollama's format is this word, or the schema itself.
        case "json":
            return _of_schema({"type": "object"})
        case {"type": "object" | "array"} | {"properties": {}} | {"$ref": _}:
            return _of_schema(found)
    raise SchemaError(
        "A response format is a dict whose 'type' is text, json_object, json_schema or structural_tag, not "
        f"{excerpt(given)}",
        remedy='For a schema, write {"type": "json_schema", "schema": ...}',
    )


def _within(config: Mapping[str, Any]) -> Any:
    """The response format within a wider configuration, or that itself if it has none."""
    if (inner := field(config, *_HOLD_THE_FORMAT)) is not None:
        return inner
    mime_type = field(config, "response_mime_type", "responseMimeType")
    if isinstance(mime_type, str) and mime_type in _MIME_TYPES:
        return {"type": _MIME_TYPES[mime_type], "schema": field(config, *_HOLD_THE_SCHEMA)}
    return config


def _of_envelope(envelope: Mapping[str, Any]) -> dict[str, Any]:
    kind, schema = envelope["type"], _held_schema(envelope)
    if kind == "json_schema":
        if schema is None:
            raise SchemaError(
                "The response format has no 'schema'",
                remedy='Write {"type": "json_schema", "json_schema": {"name": ..., "schema": ...}}',
            )
        return _of_schema(schema)
    if kind == "json_object" and schema not in (None, {}):
        return _of_schema(schema, is_object=True)
    for key, value in envelope.items():
        if key not in _LABELS and may_hold_a_schema(value) and not _has_only_labels(value):
            raise SchemaError(
                f"The response format has {key!r:.80} beside the type {kind}, which would not enforce it",
                remedy='Write {"type": "json_schema", "schema": ...}',
            )
    return structural_tag(any_text()) if kind == "text" else _of_schema({"type": "object"})


def _held_schema(envelope: Mapping[str, Any]) -> object:
    """OpenAI's `json_schema` names a schema and holds it, and Cohere's is the schema."""
    inner = as_dict(envelope.get("json_schema"))
    if isinstance(inner, Mapping) and inner.get("schema") is not None:
        return inner["schema"]
    return field(envelope, *_HOLD_THE_SCHEMA) if inner is None or _has_only_labels(inner) else inner


def _has_only_labels(value: object) -> bool:
    return isinstance(value, Mapping) and all(
        each is None or (key in _LABELS and isinstance(each, str | bool)) for key, each in value.items()
    )


def _of_schema(given: object, *, is_object: bool = False) -> dict[str, Any]:
    return structural_tag(json_schema(answer_schema(given, is_object=is_object)))


def answer_schema(given: object, *, is_object: bool = False) -> object:
    schema = client_schema(given)
    if is_object and isinstance(schema, dict) and "properties" in schema:
        schema = {"type": "object", **schema}
    return schema if schema is given else exact_schema(schema)


def labels_of(annotation: object) -> dict[str, Any] | None:
    """The members of an `Enum` or of a `Literal` of strings, by the text that stands for each.

    An `Enum` gives its values if all are strings, and else its names: `auto()`'s 1 tells a model nothing.
    """
    if isinstance(annotation, EnumType):
        members: list[Any] = list(annotation)
        has_texts = all(isinstance(member.value, str) for member in members)
        return {member.value if has_texts else member.name: member for member in members}
    if get_origin(annotation) is Literal and all(isinstance(text, str) for text in get_args(annotation)):
        return {str.__str__(text): text for text in get_args(annotation)}
    return None


def choice(strings: Any) -> dict[str, Any]:
    """The structure of exactly one of the strings, each taken literally, or of a `Literal` or an `Enum`."""
    if (labels := labels_of(strings)) is not None:
        strings = list(labels)
    if isinstance(strings, str | bytes) or not isinstance(strings, Iterable):
        raise UsageError(
            f"choice takes several strings, not {excerpt(strings)}", remedy='Pass a list, as ["yes", "no"]'
        )
    options = list(strings)
    if not options:
        raise UsageError("choice got no strings, so nothing could be written", remedy="Pass at least one")
    for option in options:
        if not isinstance(option, str):
            raise UsageError(
                f"choice takes only strings, not {excerpt(option)}", remedy="Pass the text to be written"
            )
    # A set's order differs between processes, and so would the key.
    return structural_tag(either(*(sorted(options) if isinstance(strings, Set) else dict.fromkeys(options))))
