"""Where tokendex's demands go in a type's JSON Schema.

They stand apart while Pydantic and the type's hooks still work on the schema. Then they join the subschema
that they tighten, so that a note names a pointer that `model_json_schema()` has too.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from tokendex.frontends.schema.keywords import HOLD_DEFINITIONS, HOLD_MAPS, NOTE
from tokendex.frontends.schema.pydantic.keywords import Schema

_HOLD_NAMES = HOLD_MAPS | HOLD_DEFINITIONS | {"dependentRequired"}
_DEMANDS = "x-tokendex-demands"
_REMEDY = "; validate the output with Pydantic"  # For each note that names none of its own.


def attach(schema: Schema, demands: list[Schema]) -> None:
    known = schema.get(_DEMANDS, [])
    if new := [demand for demand in demands if demand and demand not in known]:
        schema[_DEMANDS] = known + new


def merged(value: Any) -> Any:
    """A copy in which each subschema holds its demands as keywords."""
    if isinstance(value, list):
        return list(map(merged, value))
    if not isinstance(value, dict):
        return value
    schema = {
        keyword: _merged_argument(keyword, argument)
        for keyword, argument in value.items()
        if keyword not in (_DEMANDS, "nullable")  # Pydantic takes no null on a `json_schema_extra`'s word.
    }
    notes = [schema.pop(NOTE)] if NOTE in schema else []
    for keyword, argument in _keywords(value.get(_DEMANDS, [])):
        if keyword == NOTE:
            notes.append(argument)
        elif keyword not in schema or _is_same_number(schema[keyword], argument):
            schema[keyword] = _merged_argument(keyword, argument)
        elif schema[keyword] != (argument := _merged_argument(keyword, argument)):
            schema["allOf"] = [*schema.get("allOf", []), {keyword: argument}]
    if notes:
        schema[NOTE] = [note if "; " in note else f"{note}{_REMEDY}" for note in notes]
    return schema


def _merged_argument(keyword: str, argument: Any) -> Any:
    if keyword in _HOLD_NAMES and isinstance(argument, dict):
        return {name: merged(each) for name, each in argument.items()}
    return argument if keyword in ("const", "enum") else merged(argument)


def _keywords(demands: list[Schema]) -> Iterator[tuple[str, Any]]:
    """No keyword of a demand depends on those beside it."""
    for demand in demands:
        for keyword, argument in demand.items():
            yield from _keywords(argument) if keyword in ("allOf", _DEMANDS) else [(keyword, argument)]


def _is_same_number(written: object, exact: object) -> bool:
    return isinstance(written, float) and Decimal(repr(written)) == exact
