"""How long a schema or a structure would be as text, found without writing that text.

A dict may hold the same child many times, as YAML's anchors give, so a small one can stand for a vast text.
"""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from typing import Any

from tokendex.frontends.expression import check_length


class _Counter:
    """A file that keeps only its length."""

    def __init__(self, noun: str) -> None:
        self._noun, self._length = noun, 0

    def write(self, data: bytes) -> None:
        self._length += len(data)
        check_length(self._length, self._noun)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """No object's own pickling runs, and nothing is ever loaded."""
        return NotImplemented if value is tuple else (tuple, (_as_builtin(value),))


def check_size(value: object, noun: str) -> None:
    """Raises LimitError if it is too long, and may raise RecursionError if it holds itself.

    A pickle is about as long as compact JSON. It is written as fast, but in frames, so it can be stopped.
    """
    if isinstance(value, str | bytes | bytearray):
        return check_length(len(value), noun)
    pickler = _Pickler(_Counter(noun), protocol=5)
    pickler.fast = True  # A child is written as often as it is held.
    try:
        return pickler.dump(value)
    except (RecursionError, ValueError):  # JSON nests twice as deep as a pickle can.
        pass
    check_length(_length(value, {}), noun)


def _as_builtin(value: object) -> object:
    """What a value holds, or None for one that holds no JSON."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    return vars(value) if hasattr(value, "model_dump") and not isinstance(value, type) else None


def _length(value: object, known: dict[int, tuple[object, int]]) -> int:
    """Each value is measured once. It is kept beside its length, so that no other takes its id."""
    if id(value) not in known:
        builtin, length = _as_builtin(value), 2
        if isinstance(builtin, str | bytes):
            length += len(builtin)
        elif isinstance(builtin, dict | list):
            for child in [*builtin, *builtin.values()] if isinstance(builtin, dict) else builtin:
                length += _length(child, known)
        known[id(value)] = value, length
    return known[id(value)][1]
