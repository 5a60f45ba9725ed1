"""Small array operations that the phases share. None depends on how a sort breaks ties."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)
Key = TypeVar("Key", bound=Hashable)

NO_INDICES: Indices = np.zeros(0, np.intp)


def offsets_of(counts: NDArray[Any]) -> Indices:
    """Where each of consecutive runs starts, and where the last one stops."""
    offsets = np.zeros(len(counts) + 1, np.intp)
    np.add.accumulate(counts, dtype=np.intp, out=offsets[1:])
    return offsets


def spread(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Each `range(start, start + count)` in turn, and the number of the range that each value is from."""
    owners = np.arange(len(counts)).repeat(counts)
    values = (starts + counts - np.add.accumulate(counts)).take(owners)
    values += np.arange(len(owners))
    return values, owners


def run_starts(values: NDArray[Any]) -> Flags:
    """Whether each value differs from the one before."""
    starts = np.empty(len(values), np.bool_)
    starts[:1] = True
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def distinct(values: NDArray[Scalar]) -> NDArray[Scalar]:
    """As `np.unique`, at a fraction of its cost on small arrays."""
    values = np.sort(values)
    return values[run_starts(values)]


def row_bytes(rows: NDArray[Any]) -> list[bytes]:
    rows = np.ascontiguousarray(rows)
    found: list[bytes] = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel().tolist()
    return found


def numbered(keys: Iterable[Key], numbers: dict[Key, int]) -> Indices:
    """Each key's number. One that has none yet gets the next."""
    return np.fromiter(map(numbers.setdefault, keys, iter(numbers.__len__, -1)), np.intp)


def number_rows(rows: Flags) -> tuple[Indices, Indices]:
    """Number the distinct rows as they first appear. Gives each row's number, and a row for each number."""
    seen: dict[bytes, int] = {}
    numbers = numbered(row_bytes(np.packbits(rows, axis=1)), seen)
    examples = np.empty(len(seen), np.intp)
    examples[numbers] = np.arange(len(rows))
    return numbers, examples


def run_bytes(values: NDArray[Any], offsets: Indices) -> list[bytes]:
    """The bytes of each run of values, so that runs can be compared and hashed."""
    data, bounds = values.tobytes(), (offsets * values.itemsize).tolist()
    return [data[start:stop] for start, stop in zip(bounds, bounds[1:], strict=False)]  # noqa: RUF007
