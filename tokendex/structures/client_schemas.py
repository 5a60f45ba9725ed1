"""From a schema as a client sends it, wrapped or in a dialect of its own, to JSON Schema."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from tokendex.errors import SchemaError
from tokendex.frontends.schema import check_size, describe_schema, keywords, read_json
from tokendex.structures.records import as_dict

_WRAPPERS = frozenset(
    {"schema", "schema_", "json", "json_schema", "jsonSchema", "parameters", "input_schema", "inputSchema"}
)
_WRAPPER_TYPES = (None, "object", "json_schema", "json_object", "function")
_LABELS = frozenset({"type", "name", "title", "description", "strict"})
_MOST_WRAPPERS = 4

KEYWORDS = frozenset(
    {
        *keywords.CONSTRAINTS,
        *keywords.HOLD_DEFINITIONS,
        *keywords.TEXT_ANNOTATIONS,
        *keywords.VALUE_ANNOTATIONS,
        *("id", "nullable", "propertyOrdering"),
    }
)
# As the clients of Gemini and Ollama name their fields.
_SPELLINGS = {"defs": "$defs", "ref": "$ref", "type_": "type", "format_": "format"} | {
    re.sub("[A-Z]", r"_\g<0>", word).lower(): word for word in KEYWORDS if not word.islower()
}
_COUNTS = frozenset(bound + noun for bound in ("min", "max") for noun in ("Items", "Length", "Properties"))


def client_schema(value: object) -> object:
    """As JSON values. A plain dict that needs no change is returned itself, with only its root read."""
    for _ in range(_MOST_WRAPPERS):
        value = _as_json(value)
        if (inner := _wrapped(value)) is None:
            break
        value = inner
    if not isinstance(value, dict) or not _is_in_a_dialect(value):
        return value
    try:
        check_size(value, "schema")
        return _standard(value)
    except RecursionError:
        raise SchemaError(
            "The schema holds itself, or nests too deeply", remedy="Write that part as a '$ref'"
        ) from None


def _as_json(value: object) -> object:
    if type(value := as_dict(value)) is dict:
        return value
    return read_json(describe_schema(value, {})[0], "schema")


def _wrapped(value: object) -> object:
    """What it holds, if it is no schema but only a wrapper with labels, as {"name": ..., "schema": ...}."""
    if not isinstance(value, dict) or _WRAPPERS.isdisjoint(value) or value.get("type") not in _WRAPPER_TYPES:
        return None
    held = [
        key
        for key, each in value.items()
        if each is not None and not (key in _LABELS and isinstance(each, str | bool))
    ]
    return value[held[0]] if len(held) == 1 and held[0] in _WRAPPERS else None


def _is_in_a_dialect(root: dict[str, Any]) -> bool:
    """Those clients write all of a schema alike, so its root tells."""
    kind = root.get("type", root.get("type_"))
    return (
        (isinstance(kind, str) and kind.isupper())
        or "defs" in root
        or any(each is None and key not in ("const", "default") for key, each in root.items())
    )


def _standard(schema: Any) -> Any:
    """With no unset fields, and with JSON Schema's own names and types."""
    if isinstance(schema := as_dict(schema), list | tuple):
        return list(map(_standard, schema))
    if not isinstance(schema, Mapping):
        return schema
    standard: dict[str, Any] = {}
    for spelling, value in schema.items():
        word = _SPELLINGS.get(spelling) or spelling
        if value is None and word in KEYWORDS and word != "const":
            continue
        if word in keywords.HOLD_SCHEMAS:
            value = _standard(value)
        elif word in keywords.HOLD_MAPS | keywords.HOLD_DEFINITIONS and isinstance(value, Mapping):
            value = {key: _standard(each) for key, each in value.items()}
        elif isinstance(value, str):
            value = _standard_text(word, value)
        standard[word] = value
    if standard.get("type") == "type_unspecified":
        del standard["type"]
    if standard.get("type") in ("integer", "number") and isinstance(standard.get("enum"), list):
        standard["enum"] = list(map(_number, standard["enum"]))
    if "$defs" not in standard and standard.pop("nullable", None) is True:  # Gemini's outweighs an 'enum'.
        return {"anyOf": [standard, {"type": "null"}]}
    return standard


def _standard_text(word: str, text: str) -> object:
    if word == "type":
        return text.lower()
    if word == "$ref":
        return re.sub("^#/defs/", "#/$defs/", text)
    # Protocol buffers write a 64-bit integer as a string.
    return int(text) if word in _COUNTS and re.fullmatch("[0-9]{1,19}", text) else text


def _number(value: object) -> object:
    """Gemini's 'enum' holds only strings, so its numbers are written out."""
    is_numeral = isinstance(value, str) and re.fullmatch(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?", value)
    return read_json(str(value), "schema") if is_numeral else value
