"""Checks the token ids that a user passes."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

from tokendex.errors import TokenizerError

TokenIds: TypeAlias = SupportsIndex | Iterable[SupportsIndex]


def sorted_ids(ids: TokenIds, argument: str, size: int | None = None) -> tuple[int, ...]:
    """One id or several, as a sorted tuple with no repeats."""
    return tuple(sorted(set(id_list(ids, argument, size))))


def id_list(ids: Any, argument: str, size: int | None) -> list[int]:
    """One id or several, in their order. With a `size`, each must be below it."""
    values = ids.tolist() if hasattr(ids, "tolist") else ids
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    values = list(values) if several else [values]
    if set(map(type, values)) - {int}:
        for value in values:
            if isinstance(value, bool) or not isinstance(value, SupportsIndex):
                raise TokenizerError(f"{argument} takes token ids, which are integers; got {value!r:.80}.")
        values = list(map(operator.index, values))
    if size is not None and values and not 0 <= min(values) <= max(values) < size:
        stray = min(values) if min(values) < 0 else max(values)
        raise TokenizerError(
            f"{argument} holds {stray}, but this vocabulary has {size:,} ids, counted from 0",
            remedy="Check that the ids and the tokenizer belong to the same model",
        )
    return values
