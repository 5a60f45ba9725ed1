"""The stored form of an index. docs/file-format.md describes it."""

from __future__ import annotations

import json
import struct
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from tokendex.automaton.automaton import DEAD, FINISHED, INITIAL
from tokendex.errors import FormatError
from tokendex.index.arrays import offsets_of
from tokendex.index.masks import FIRST_DENSE, Masks
from tokendex.index.tables import Tables
from tokendex.tokenizers import Vocabulary

_MAGIC, _VERSION = b"TDXI", 1
_PREFIX = struct.Struct("<4sI16s")  # Magic, version, the checksum of all that follows.
# The fingerprint; the first byte that has a class; the highest class; the widths of the seven arrays of
# numbers; where each array but the last stops.
_HEADER = struct.Struct("<32sBB7s12I")
_BODY = _PREFIX.size + _HEADER.size
_CODES: dict[int, Literal["H", "I"]] = {2: "H", 4: "I"}  # By width.
_REMEDY = "Compile the index again."


def _narrow(numbers: memoryview) -> NDArray[Any]:
    array = np.asarray(numbers)
    return array.astype(np.min_scalar_type(int(array.max(initial=0))), copy=False)


def write(tables: Tables, vocabulary: Vocabulary) -> bytes:
    byte_class, class_count, slots, shapes, edges, targets, mask_ids, masks, notes = tables
    dense, parents, cuts, offsets, places, flips = masks
    numbers = list(map(_narrow, (shapes, edges, targets, mask_ids, parents, offsets, places)))
    from_first = byte_class.lstrip(b"\0")
    arrays: list[bytes | memoryview] = [array.tobytes() for array in numbers]
    arrays += [from_first.rstrip(b"\0"), slots, dense, cuts, flips]
    header = _HEADER.pack(
        bytes.fromhex(vocabulary.fingerprint),
        -len(from_first) % 256,
        class_count - 1,
        bytes([array.itemsize for array in numbers]),
        *[_BODY + stop for stop in accumulate(map(len, arrays))],
    )
    rest = b"".join([header, *arrays, json.dumps(notes).encode() if notes else b""])
    return _PREFIX.pack(_MAGIC, _VERSION, xxh3_128_digest(rest)) + rest


def read(given: object, vocabulary: Vocabulary) -> Tables:
    """Check the checksum and the bounds. The tables are views of the data, or of a copy if it can change."""
    data = memoryview(bytes(given) if isinstance(given, bytes | bytearray | memoryview) else b"")
    if len(data) < _BODY or data[:4] != _MAGIC:
        raise FormatError("This is not a whole stored index. Pass what Index.to_bytes gave.")
    _, version, checksum = _PREFIX.unpack_from(data)
    if version == _VERSION and xxh3_128_digest(data[_PREFIX.size :]) != checksum:
        raise FormatError(f"The stored index is damaged: its checksum differs. {_REMEDY}")
    try:
        tables = view(data, vocabulary)
        if _is_sound(tables, vocabulary._text.mask_bytes):
            return tables
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise FormatError(f"The stored index is malformed: a number in it is out of bounds. {_REMEDY}")


def view(data: memoryview, vocabulary: Vocabulary) -> Tables:
    """The tables of data that is known to be whole. Only its version and its vocabulary are checked."""
    if (version := _PREFIX.unpack_from(data)[1]) != _VERSION:
        raise FormatError(f"The index has format {version}, and this tokendex reads {_VERSION}. Upgrade it.")
    fingerprint, first_byte, last_class, widths, *stops = _HEADER.unpack_from(data, _PREFIX.size)
    if fingerprint.hex() != vocabulary.fingerprint:
        raise FormatError(
            f"The index is for another vocabulary ({fingerprint.hex():.12}..., not "
            f"{vocabulary.fingerprint:.12}...). Pass the tokenizer and the EOS ids that it was compiled with."
        )
    arrays, start = [], _BODY
    for stop in stops:
        arrays.append(data[start:stop])
        start = stop
    for position, width in enumerate(widths):
        if width != 1:
            arrays[position] = arrays[position].cast(_CODES[width])
    shapes, edges, targets, mask_ids, parents, offsets, places, classes, slots, dense, cuts, flips = arrays
    byte_class = (bytes(first_byte) + classes).ljust(256, b"\0")
    masks = Masks(dense, parents, cuts, offsets, places, flips)
    notes = tuple(json.loads(bytes(data[start:]))) if start < len(data) else ()
    return Tables(byte_class, last_class + 1, bytes(slots), shapes, edges, targets, mask_ids, masks, notes)


def _is_sound(tables: Tables, mask_bytes: int) -> bool:
    automaton, mask_ids, masks = tables.automaton(), tables.mask_ids, tables.masks
    first_edges = offsets_of(automaton.degrees())
    parents, offsets, places = (
        np.array(array, np.intp) for array in (masks.parents, masks.patch_offsets, masks.places)
    )
    dense, odd_bytes = divmod(len(masks.dense), mask_bytes)
    patched = FIRST_DENSE + dense
    return bool(
        len(tables.byte_class) == 256
        and max(tables.byte_class) < tables.class_count
        and len(tables.shapes) == len(mask_ids) > INITIAL
        and np.array_equal(first_edges, np.append(tables.first_edges, len(tables.targets)))
        and (automaton.targets < len(mask_ids)).all()
        and (mask_ids[DEAD], mask_ids[FINISHED], mask_ids[INITIAL] > 0) == (0, 1, True)
        and np.max(mask_ids) < 2 * len(parents)
        and odd_bytes == 0 == offsets[patched]
        and len(parents) == len(masks.cuts) == len(offsets) - 1
        and np.count_nonzero(parents < np.arange(len(parents))) == len(parents) - 1
        and len(places) == len(masks.flips) == offsets[-1]
        and offsets[0] == 0 <= np.diff(offsets).min()
        and (places < mask_bytes).all()
        and np.isin((np.diff(places) <= 0).nonzero()[0] + 1, offsets).all()  # They ascend within a patch.
        and all(isinstance(note, str) for note in tables.notes)
    )
