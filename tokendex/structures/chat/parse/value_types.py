"""The types that a schema gives a value, for the styles in which `3` is a string as much as a number.

A structure leaves out the strings that look like another type of their value. So a parser tries those types
first. This may name more types than the schema's logic leaves, which `doubts` then settles.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

FREE_TEXT = "free text"  # Beside "string", where no keyword looks into the text.
_NAMES = {type(None): "null", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_IMPLIED = {"number": ("integer",), "string": (FREE_TEXT,)}
_ALL = frozenset({*_NAMES.values(), "string", FREE_TEXT})
_READ_THE_TEXT = frozenset({"pattern", "format", "minLength", "not", "if"})


def type_name(value: object) -> str:
    return _NAMES.get(type(value), "string")


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _named(types: object) -> frozenset[str]:
    return frozenset(each for name in _listed(types) for each in (name, *_IMPLIED.get(name, ())))


def _constants(schema: dict[str, Any]) -> list[Any] | None:
    return [schema["const"]] if "const" in schema else _listed(schema["enum"]) if "enum" in schema else None


def _dicts_in(value: object) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _dicts_in(each)


class ValueTypes:
    """Of one place in a value. The schema None says nothing."""

    def __init__(self, root: Any, schema: Any) -> None:
        self._root, self._schema = root, schema

    def names(self) -> frozenset[str]:
        return self._names(self._schema, {})

    def member(self, key: str) -> ValueTypes:
        return ValueTypes(self._root, self._within(self._schema, lambda each: _members(each, key), {}))

    def item(self, place: int) -> ValueTypes:
        return ValueTypes(self._root, self._within(self._schema, lambda each: _items(each, place), {}))

    def _names(self, schema: Any, known: dict[int, frozenset[str]]) -> frozenset[str]:
        if not isinstance(schema, dict):
            return frozenset() if schema is False else _ALL
        if id(schema) in known:
            return known[id(schema)]
        known[id(schema)] = _ALL  # For a reference that leads back here.
        names = _named(schema["type"]) if "type" in schema else _ALL
        if (constants := _constants(schema)) is not None:
            found = set(map(type_name, constants))
            names &= found | ({"integer", "number"} if found & {"integer", "number"} else set())
        if not _READ_THE_TEXT.isdisjoint(schema):
            names -= {FREE_TEXT}
        for options in self._branches(schema):
            names &= frozenset().union(*(self._names(option, known) for option in options))
        known[id(schema)] = names | {"null"} if schema.get("nullable") is True else names
        return known[id(schema)]

    def _within(self, schema: Any, own: Callable[[dict[str, Any]], list[Any]], known: dict[int, Any]) -> Any:
        if not isinstance(schema, dict) or id(schema) in known:
            return known.get(id(schema))
        known[id(schema)] = None
        certain, possible = own(schema), []
        for options in self._branches(schema):
            found = [self._within(option, own, known) for option in options]
            if None in found:
                possible += [each for each in found if each is not None]
            else:
                certain.append({"anyOf": found})
        known[id(schema)] = {"allOf": certain} if certain else {"anyOf": possible} if possible else None
        return known[id(schema)]

    def _branches(self, schema: dict[str, Any]) -> Iterator[list[Any]]:
        """Lists of subschemas. One of each list applies to the value."""
        yield from ([each] for each in _listed(schema.get("allOf")))
        yield from (_listed(schema[word]) for word in ("anyOf", "oneOf") if word in schema)
        yield from ([self._target(schema[word])] for word in ("$ref", "$dynamicRef") if word in schema)
        if "if" in schema:
            yield [schema.get("then"), schema.get("else")]
        for word in "dependentSchemas", "dependencies":
            yield from ([each, None] for each in schema.get(word, {}).values())

    def _target(self, reference: str) -> Any:
        document, _, fragment = unquote(reference).partition("#")
        target = self._root
        if document:
            named = (each for each in _dicts_in(target) if str(each.get("$id")).endswith(document))
            target = next(named, None)
        if fragment and not fragment.startswith("/"):
            anchors = {("$anchor", fragment), ("$dynamicAnchor", fragment), ("$id", f"#{fragment}")}
            return next((d for d in _dicts_in(target) if any(d.get(k) == v for k, v in anchors)), None)
        with suppress(LookupError, TypeError, ValueError):
            for step in fragment.split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
            return target
        return None


def _members(schema: dict[str, Any], key: str) -> list[Any]:
    found = [schema["properties"][key]] if key in schema.get("properties", ()) else []
    for pattern, each in schema.get("patternProperties", {}).items():
        with suppress(re.error):
            found += [each] if re.search(pattern, key) else []
    others = schema.get("additionalProperties", schema.get("unevaluatedProperties"))
    if not found and isinstance(others, dict):
        found.append(others)
    values = [each[key] for each in _constants(schema) or () if isinstance(each, dict) and key in each]
    return [*found, {"enum": values}] if values else found


def _items(schema: dict[str, Any], place: int) -> list[Any]:
    first, rest = schema.get("prefixItems", []), schema.get("items")
    if isinstance(rest, list):
        first, rest = rest, schema.get("additionalItems")
    found = _listed(first[place] if place < len(first) else rest)
    values = [each[place] for each in _constants(schema) or () if isinstance(each, list) and each[place:]]
    return [*found, {"enum": values}] if values else found
