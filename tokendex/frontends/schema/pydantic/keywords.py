"""The parts from which the demands on each kind of type are written."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tokendex.frontends.schema.keywords import TYPE_FORMAT

Core = Mapping[str, Any]  # A core schema, or a model's configuration.
Schema = dict[str, Any]

NUMBER_KEYWORDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
BOUNDS = ("ge", "gt", "le", "lt")
ASCII = {"pattern": r"^[\0-\x7f]*$"}

_WRAPPERS = {"nullable": "schema", "lax-or-strict": "lax_schema", "json-or-python": "json_schema"} | {
    f"function-{when}": "schema" for when in ("before", "after", "wrap")
}


def alternatives(schema: Core) -> Iterator[Core]:
    """The schemas that may read a value, less the unions and validators around them."""
    if schema["type"] == "union":
        for choice in schema["choices"]:
            yield from alternatives(choice[0] if isinstance(choice, tuple) else choice)
    elif schema["type"] in _WRAPPERS:
        yield from alternatives(schema[_WRAPPERS[schema["type"]]])
    else:
        yield schema


def setting(name: str, schema: Core, config: Core) -> Any:
    """A type's own setting, or else its model's."""
    return schema.get(name, config.get(name))


def whole(pattern: str) -> Schema:
    return {"pattern": f"^(?:{pattern})$"}


def type_format(name: str) -> Schema:
    return {"format": TYPE_FORMAT + name}


def all_of(*demands: Schema) -> Schema:
    parts = [demand for demand in demands if demand]
    return {"allOf": parts} if len(parts) > 1 else next(iter(parts), {})


def any_of(*choices: Schema) -> Schema:
    return choices[0] if len(choices) == 1 else {"anyOf": list(choices)} if choices else {"not": {}}


def either(patterns: Iterable[str]) -> str:
    """With no pattern, nothing matches."""
    options = list(patterns)
    return f"(?:{'|'.join(options)})" if options else "[]"


def digits_from(least: str, separators: Mapping[str, str] = {}) -> str:
    """How the texts start that sort at or after `least`, where a text that stops goes on in zeros.

    For "09:30:00" that is 0 9 : 3, or a greater digit in place of any of these.
    """
    pattern = ""
    for char in reversed(least):
        if char.isdigit() and (pattern or char != "0"):
            pattern = either([char + pattern, *([f"[{int(char) + 1}-9]"] if char < "9" else [])])
        elif pattern:
            pattern = separators.get(char, char) + pattern
    return pattern


def integers_from(least: int) -> str:
    """Whole integers, with or without zeros before them. What follows must be no digit."""
    if least <= 0:
        return r"\d+"
    width = len(str(least))
    same = rf"(?={digits_from(str(least))})\d{{{width}}}"
    return rf"0*(?:[1-9]\d{{{width},}}|{same})"
