"""A schema without its annotations, so that editing a description changes no key.

Only keywords that are known to hold schemas are entered. So a property named `title` stays, and so does all
that a `const`, an `enum` or an unknown keyword holds.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from tokendex._core import Annotations
from tokendex.frontends.schema.keywords import (
    HOLD_DEFINITIONS,
    HOLD_MAPS,
    HOLD_SCHEMAS,
    TEXT_ANNOTATIONS,
    VALUE_ANNOTATIONS,
)

# What a keyword holds, as the core numbers it. OpenAPI keeps its definitions at `components/schemas`.
_TEXT, _VALUE, _SCHEMA, _MAP, _COMPONENTS = range(5)
_HOLDS = {
    **dict.fromkeys(TEXT_ANNOTATIONS, _TEXT),
    **dict.fromkeys(VALUE_ANNOTATIONS, _VALUE),
    **dict.fromkeys(HOLD_SCHEMAS, _SCHEMA),
    **dict.fromkeys(HOLD_MAPS | HOLD_DEFINITIONS, _MAP),
    "components": _COMPONENTS,
}
_drop_from_text = Annotations(_HOLDS).drop
# In compact JSON, the argument of a '$ref', '$dynamicRef' or '$recursiveRef' that names no plain definition.
_OTHER_REFERENCE = re.compile(r'ef":(?="(?!#/(?:definitions|\$defs)/[^/"%]*+(?<!\\)"))')
_read_string = json.JSONDecoder().raw_decode


def text_without_annotations(text: str) -> str | None:
    """The compact JSON of `without_annotations`, with no value built. None if the text is not usual JSON."""
    if (found := _drop_from_text(text)) is None:
        return None
    bare, decimals = found
    return None if decimals and [repr(float(each)) for each in decimals] != decimals else bare


def without_annotations(schema: Any) -> Any:
    """The schema is not changed. What is malformed stays so, for the reader to name."""
    if type(schema) is not dict:
        if isinstance(schema, list | tuple):
            return list(map(without_annotations, schema))
        if type(schema) is bool or not isinstance(schema, Mapping):
            return schema
    bare = {}
    for keyword, argument in schema.items():
        if keyword not in _HOLDS:
            bare[keyword] = argument
        elif (holds := _HOLDS[keyword]) == _TEXT:
            if not isinstance(argument, str):  # It may be a property that was meant to be under `properties`.
                bare[keyword] = argument
        elif holds == _SCHEMA:
            bare[keyword] = without_annotations(argument)
        elif holds == _MAP:
            bare[keyword] = _each(argument)
        elif holds == _COMPONENTS:
            has_schemas = isinstance(argument, Mapping) and "schemas" in argument
            bare[keyword] = {**argument, "schemas": _each(argument["schemas"])} if has_schemas else argument
    return bare


def _each(schemas: Any) -> Any:
    if type(schemas) is not dict and not isinstance(schemas, Mapping):
        return schemas
    bare = {}
    for name, schema in schemas.items():
        bare[name] = without_annotations(schema)
    return bare


def refers_to_annotations(text: str) -> bool:
    """Whether a reference in this compact JSON may read what `without_annotations` drops."""
    if 'ef":' not in text:
        return False
    references = {_read_string(text, found.end())[0] for found in _OTHER_REFERENCE.finditer(text)}
    return any(map(_may_read_annotations, references))


def _may_read_annotations(reference: str) -> bool:
    fragment = reference.partition("#")[2]
    if "%" in fragment:
        from urllib.parse import unquote  # It takes longer to import than a hit takes.

        fragment = unquote(fragment)
    holds: int | None = _SCHEMA
    for step in fragment.split("/")[1:]:
        if holds == _COMPONENTS:
            holds = _MAP if step == "schemas" else None
        else:
            holds = _SCHEMA if holds == _MAP or step.isdigit() else _HOLDS.get(step)
        if holds in (None, _TEXT, _VALUE):
            return holds is not None
    return holds != _SCHEMA  # If a map is read as a schema, its member `const` is no longer a schema.
