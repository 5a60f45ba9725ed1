"""The stored form of an index. docs/file-format.md describes it."""

from __future__ import annotations

import hashlib
import json
import struct
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import DEAD, FINISHED, INITIAL, Automaton
from tokendex.errors import FormatError
from tokendex.index.masks import FIRST_DENSE, Masks
from tokendex.index.tables import Tables
from tokendex.tokenizers import Vocabulary

_MAGIC, _VERSION, _ARRAYS = b"TDXI", 1, 13
_PREFIX = struct.Struct("<4sI32s")  # Magic, version, checksum.
_HEADER = struct.Struct(f"<3s{_ARRAYS}B{_ARRAYS}I")  # The fingerprint's start, each array's width and length.
_BYTE_ARRAYS = itemgetter(0, 2, 6, 8, 11)  # Those whose width is always 1.
_TYPES: dict[int, np.dtype[Any]] = {1: np.dtype(np.uint8), 2: np.dtype(np.uint16), 4: np.dtype(np.uint32)}
_REMEDY = "Compile the index again."


def embedded_checksum(data: bytes | memoryview) -> bytes:
    """The checksum that a stored index states, unchecked."""
    return bytes(data[8 : _PREFIX.size])


def _checksum(fingerprint: bytes, body: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(fingerprint)
    digest.update(body)
    return digest.digest()


def _narrow(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.min_scalar_type(int(array.max(initial=0))), copy=False)


def write(tables: Tables, vocabulary: Vocabulary) -> bytes:
    automaton, masks = tables.automaton, tables.masks
    lasts = np.append(np.diff(automaton.byte_class).nonzero()[0], 255)  # Of each run of one class.
    notes = np.frombuffer(json.dumps(tables.notes).encode() if tables.notes else b"", np.uint8)
    arrays = [
        *(automaton.byte_class[lasts], np.diff(lasts, prepend=-1), automaton.slots),
        *(automaton.shapes, automaton.targets, tables.mask_ids),
        *(masks.dense, masks.parents, masks.cuts, masks.patch_offsets, masks.places, masks.flips, notes),
    ]
    arrays = list(map(_narrow, arrays))
    fingerprint = bytes.fromhex(vocabulary.fingerprint)
    header = _HEADER.pack(fingerprint[:3], *[a.itemsize for a in arrays], *[a.size for a in arrays])
    body = b"".join([header, *[array.tobytes() + bytes(-array.nbytes % 4) for array in arrays]])
    return _PREFIX.pack(_MAGIC, _VERSION, _checksum(fingerprint, body)) + body


def _settled(data: object) -> bytes | memoryview:
    """The data where arrays can view it: aligned, and safe from changes to the caller's buffer."""
    if (
        isinstance(data, memoryview)
        and (type(data.obj), data.format, data.strides) == (bytes, "B", (1,))
        and np.frombuffer(data, _TYPES[4], len(data) >> 2).flags.aligned
    ):
        return data
    return bytes(data) if isinstance(data, bytes | bytearray | memoryview) else b""


def read(stored: bytes | bytearray | memoryview, vocabulary: Vocabulary) -> Tables:
    """The tables are views of the data."""
    data = _settled(stored)
    if len(data) < _PREFIX.size + _HEADER.size or data[:4] != _MAGIC:
        raise FormatError("This is not a whole stored index. Pass what Index.to_bytes gave.")
    _, version, checksum = _PREFIX.unpack_from(data)
    if version != _VERSION:
        raise FormatError(f"The index has format {version}, and this tokendex reads {_VERSION}. Upgrade it.")
    start, *sizes = _HEADER.unpack_from(data, _PREFIX.size)
    fingerprint = bytes.fromhex(vocabulary.fingerprint)
    if start != fingerprint[:3]:
        raise FormatError(
            f"The index is for another vocabulary ({start.hex()}..., not {fingerprint[:3].hex()}...). "
            "Pass the tokenizer and the EOS ids that it was compiled with."
        )
    if _checksum(fingerprint, memoryview(data)[_PREFIX.size :]) != checksum:
        raise FormatError(f"The stored index is damaged: its checksum differs. {_REMEDY}")
    try:
        return _tables(data, sizes, vocabulary._text.mask_bytes)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise FormatError(f"The stored index is malformed ({error}). {_REMEDY}") from None


def _below(array: NDArray[Any], bound: int) -> bool:
    return not len(array) or array.item(array.argmax()) < bound  # Far cheaper than `max` on a small array.


def _tables(data: bytes | memoryview, sizes: list[int], mask_bytes: int) -> Tables:
    arrays: list[NDArray[Any]] = []
    offset = _PREFIX.size + _HEADER.size
    for width, length in zip(sizes[:_ARRAYS], sizes[_ARRAYS:], strict=True):
        arrays.append(np.frombuffer(data, _TYPES[width], length, offset))
        offset += length * width + 3 & ~3
    classes, runs, slots, shapes, targets, mask_ids, dense, parents, cuts, offsets, places, flips, notes = (
        arrays
    )
    if offset != len(data) or _BYTE_ARRAYS(sizes) != (1, 1, 1, 1, 1) or sum(runs.data) != 256:
        raise ValueError("its arrays have the wrong sizes")
    automaton = Automaton(classes.repeat(runs), slots.reshape(-1, max(classes.data) + 1), shapes, targets)
    masks = Masks(dense.reshape(-1, mask_bytes), parents, cuts, offsets, places, flips)
    notes_text = json.loads(notes.tobytes()) if len(notes) else ()
    if not (
        len(shapes) == len(mask_ids) > INITIAL
        and mask_ids.item(DEAD) == 0
        and mask_ids.item(FINISHED) == 1
        and mask_ids.item(INITIAL)
        and _below(shapes, len(automaton.slots))
        and _below(targets, len(shapes))
        and _below(mask_ids, 2 * len(parents))
        and FIRST_DENSE + len(masks.dense) <= len(parents) == len(cuts) == len(offsets) - 1
        and len(places) == len(flips) == offsets.item(-1)
        and _below(places, mask_bytes)
        and np.count_nonzero(parents < np.arange(len(parents))) == len(parents) - 1
        and all(isinstance(note, str) for note in notes_text)
    ):
        raise ValueError("a number in it is out of bounds")
    return Tables(automaton, masks, mask_ids, tuple(notes_text))
