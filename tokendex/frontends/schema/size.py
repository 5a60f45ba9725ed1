"""How long a schema or a structure would be as text, found without writing that text.

A dict may hold the same child many times, as YAML's anchors give, so a small one can stand for a vast text.
"""

from collections.abc import Mapping
from typing import Any

from tokendex.frontends.expression import MAX_LENGTH, too_long

_SCALARS = frozenset({int, float, bool, type(None)})


def check_size(value: object, noun: str) -> int:
    """About its length as compact JSON. Raises LimitError if too long, RecursionError if it holds itself."""
    if (length := len(value) if type(value) is str else _length(value, {})) > MAX_LENGTH:
        raise too_long(noun)
    return length


def _length(value: Any, known: dict[int, tuple[object, int]]) -> int:
    """Each value is measured once. It is kept beside its length, so that no other takes its id."""
    if (identity := id(value)) in known:
        return known[identity][1]
    length = 2
    if type(value) is dict or (type(value) is not list and isinstance(value, Mapping)):
        children: Any = value.values()
        try:
            length += len('"":'.join(value))
        except TypeError:
            children = [*value, *children]
    elif isinstance(value, list | tuple):
        children = value
    elif isinstance(value, str | bytes | bytearray):
        return len(value)
    else:
        children = [vars(value)] if hasattr(value, "model_dump") and not isinstance(value, type) else ()
    for child in children:
        kind = type(child)
        length += len(child) + 3 if kind is str else 3 if kind in _SCALARS else _length(child, known)
    known[identity] = value, length
    return length
