"""Where no marker begins a call, an answer's JSON could spell one. Its schema is made to forbid that."""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from tokendex.errors import SchemaError
from tokendex.structures.chat.description import NAME, NUMBER
from tokendex.structures.parameters import with_demands

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_CLOSERS = {"{": "}", "[": "]"}


def unlike_calls(schema: object, heads: Iterable[str], names: Collection[str]) -> object:
    """`heads` are the starts of calls, up to their arguments."""
    calls = [call for head in heads if (call := _completed(head)) is not None]
    if not calls or schema is False:
        return schema
    if isinstance(schema, str):
        raise SchemaError(
            "In this format, an answer's schema cannot hold a number with more digits than a float",
            remedy="Round it",
        )
    root: Any = {} if schema is True else schema
    for call in calls:
        if isinstance(call, dict) and all(key in (root.get("properties") or ()) for key in call):
            cause = f"In this format, an answer with the keys {json.dumps([*call])} could be read as a call"
            raise SchemaError(cause, remedy="Rename one of them")
    shapes = {json.dumps(shape): shape for shape in (_shape(call, names) for call in calls)}
    return with_demands(root, *({"not": shape} for shape in shapes.values()))


def _completed(head: str) -> Any:
    """As JSON with null for the arguments, or None if no JSON begins so."""
    closers: list[str] = []
    for sign in _STRING.sub("", head):
        if sign in "}]":
            del closers[-1:]
        closers += _CLOSERS.get(sign, "")
    with suppress(ValueError):
        return json.loads(f"{head.replace(NUMBER, '0')}null{''.join(reversed(closers))}")
    return None


def _shape(value: Any, names: Collection[str]) -> Any:
    if isinstance(value, list):
        return {"type": "array", "contains": _shape(value[-1], names)}
    if not isinstance(value, dict):
        is_name = isinstance(value, str) and NAME in value
        return {"enum": [value.replace(NAME, name) for name in names]} if is_name else True
    if any(NAME in key for key in value):
        each = [{"required": [key.replace(NAME, name) for key in value]} for name in names]
        return {"type": "object", "anyOf": each}
    shapes = {key: shape for key, member in value.items() if (shape := _shape(member, names)) is not True}
    return {"type": "object", "required": [*value], "properties": shapes}
