"""From whatever a user passes as a structure to the two texts that key its index.

Each schema in it becomes a string, its own canonical text, which is also the key of its compiled part. What
is malformed stays so, for the translator to name.
"""

from __future__ import annotations

import json
import marshal
from collections.abc import Mapping
from typing import Any

from tokendex.errors import SchemaError, excerpt, within
from tokendex.frontends.schema import check_size, describe_schema, read_json
from tokendex.frontends.tags.fields import NO_TAG, structure_error

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_HOLD_SCHEMAS = frozenset({"json_schema", "schema"})
_HOLD_FORMATS = frozenset({"format", "content", "elements", "tags", "rules", "structures"})
_LONGEST_REMEMBERED, _MOST_REMEMBERED = 1 << 18, 32

_texts: dict[str | bytes, str] = {}  # By a structure's content, so that a hit neither measures nor walks it.


def describe_structure(structure: object, options: Mapping[str, object]) -> tuple[str, str]:
    return _remembered(structure), describe_schema(True, options)[1] if options else "{}"


def schemas_of(structure: object) -> dict[str, str]:
    """The canonical text of each schema in it, by its pointer."""
    schemas: dict[str, str] = {}
    _describe(structure, schemas)
    return schemas


def _remembered(structure: Any) -> str:
    if type(structure) not in (str, dict):
        return _describe(structure)
    try:
        content = structure if type(structure) is str else marshal.dumps(structure)
    except ValueError:
        return _describe(structure)
    if len(content) > _LONGEST_REMEMBERED:
        return _describe(structure)
    if (text := _texts.get(content)) is None:
        text = _describe(structure)
        if len(_texts) >= _MOST_REMEMBERED:
            _texts.clear()
        if len(text) <= 2 * _LONGEST_REMEMBERED:  # A dict that shares its children is shorter than its text.
            _texts[content] = text
    return text


def _describe(structure: Any, schemas: dict[str, str] | None = None) -> str:
    try:
        check_size(structure, "structure")
        if isinstance(structure, str | bytes | bytearray):
            structure = read_json(structure, "structure")
        elif hasattr(structure, "model_dump") and not isinstance(structure, type):  # XGrammar's own classes.
            structure = structure.model_dump(by_alias=True)
        if not isinstance(structure, Mapping):
            raise SchemaError(
                f"A structure is a dict or JSON text of one, not {excerpt(structure)}", **NO_TAG
            )
        return _encode(_with_schemas_as_text(structure, "#", schemas))
    except RecursionError:
        raise structure_error("#", "holds itself, or nests too deeply", remedy="Flatten it") from None
    except (TypeError, ValueError) as error:
        raise structure_error("#", f"holds what JSON cannot: {error}", remedy="Write JSON values") from None


def _with_schemas_as_text(value: Any, pointer: str, schemas: dict[str, str] | None) -> Any:
    if type(value) is not dict:
        if isinstance(value, list | tuple):
            return [
                _with_schemas_as_text(item, f"{pointer}/{place}", schemas) for place, item in enumerate(value)
            ]
        if not isinstance(value, Mapping):
            return value
    described = dict(value)
    for field, argument in value.items():
        if field in _HOLD_FORMATS:
            described[field] = _with_schemas_as_text(argument, f"{pointer}/{field}", schemas)
        elif field in _HOLD_SCHEMAS:
            try:
                described[field] = describe_schema(argument, {})[0]
            except SchemaError as error:
                raise within(f"{pointer}/{field}", error) from None
            if schemas is not None:
                schemas[f"{pointer}/{field}"] = described[field]
    return described
