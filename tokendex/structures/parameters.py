"""From a tool's parameters to the schema of a call's arguments, which are always an object."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tokendex.errors import SchemaError, excerpt
from tokendex.frontends.schema import keywords
from tokendex.structures.client_schemas import KEYWORDS, client_schema
from tokendex.structures.records import as_dict
from tokendex.structures.tags import exact_schema

_NAME_KEYS = frozenset(
    {*keywords.REFERENCES, "properties", "patternProperties", "allOf", "anyOf", "oneOf", "enum", "const"}
)
_ADMIT_KEYS = frozenset(
    {
        *("required", "minProperties", "maxProperties", "propertyNames", "if", "not"),
        *("dependencies", "dependentRequired", "dependentSchemas"),
    }
)
_OF_OTHER_KEYS = frozenset({"additionalProperties", "unevaluatedProperties"})
# Keywords that say nothing of an object, so that a dict under one of them is a parameter of that name.
_COMMON_NAMES = frozenset({"type", "id", "title", "description", "format", "pattern", "items", "contains"})


def no_arguments() -> dict[str, Any]:
    return {"type": "object", "additionalProperties": False, "properties": {}}


def arguments_schema(parameters: object) -> object:
    schema = client_schema(parameters)
    if isinstance(schema, dict) and not any(schema.get(word) for word in _NAME_KEYS):
        _check_unlisted(schema)
        given = as_dict(parameters)  # Its 'properties' may be None.
        lists_none = "properties" in schema or (isinstance(given, Mapping) and "properties" in given)
        # Elsewhere that is an open object. Here it is how a tool says that it takes nothing.
        if (lists_none or not schema) and not _admits_keys(schema):
            schema = {**schema, "properties": {}, "additionalProperties": False}
    if schema is parameters and isinstance(schema, dict):
        return _as_object(schema)
    return exact_schema(_as_object(schema))


def _check_unlisted(schema: dict[str, Any]) -> None:
    """In a schema that lists no key, what is no keyword was most likely meant as a parameter."""
    for key, value in schema.items() if schema.get("type") != "array" else ():
        is_unknown = key not in KEYWORDS and not str(key).startswith(("$", "x-"))
        if isinstance(value, Mapping):
            is_stray = is_unknown or key in _COMMON_NAMES
        else:
            is_stray = is_unknown and "properties" not in schema and not isinstance(value, bool)
        if is_stray:
            raise SchemaError(
                f"Its parameters have {key!r:.80} outside 'properties', so they would allow any JSON "
                "object, or only {}",
                remedy='Write {"type": "object", "properties": {...}, "required": [...]}',
            )


def _admits_keys(schema: dict[str, Any]) -> bool:
    return not _OF_OTHER_KEYS.isdisjoint(schema) or any(schema.get(word) for word in _ADMIT_KEYS)


def with_demands(schema: dict[str, Any], *demands: object) -> dict[str, Any]:
    """A copy that also demands these. Up to draft 7, what stands beside a '$ref' would be ignored."""
    schema = {**schema}
    others = schema["allOf"] if isinstance(schema.get("allOf"), list) else []
    reference = [{"$ref": schema.pop("$ref")}] if "$ref" in schema else []
    return schema | {"allOf": [*others, *reference, *demands]}


def _as_object(schema: object) -> object:
    """The root stays the root, since the schema's own references start there."""
    if schema is True:
        return {"type": "object"}
    if isinstance(schema, dict) and "$ref" in schema and "$schema" in schema:
        schema = with_demands(schema)
    kind = schema.get("type", ["object"]) if isinstance(schema, dict) else schema
    if kind == "object":
        return schema
    if not isinstance(schema, dict) or not isinstance(kind, list) or "object" not in kind:
        raise SchemaError(
            f"A tool's arguments are an object, but these are {excerpt(kind)}",
            remedy="Give each argument a name, under 'properties' or as a parameter that takes a keyword",
        )
    return {**schema, "type": "object"}
