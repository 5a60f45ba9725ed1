"""The stored form of an index. docs/file-format.md describes it."""

from __future__ import annotations

import hashlib
import json
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import INITIAL, Automaton
from tokendex.errors import FormatError
from tokendex.index.masks import Masks, mask_bytes
from tokendex.index.tables import Tables
from tokendex.tokenizers import Vocabulary

_MAGIC, _VERSION, _ARRAYS = b"TDXI", 1, 12
_PREFIX = struct.Struct("<4sI32s")  # Magic, version, checksum.
_HEADER = struct.Struct(f"<4s{_ARRAYS}I{_ARRAYS}B")  # The fingerprint's start, each array's length and width.
_TYPES = {1: np.dtype("u1"), 2: np.dtype("<u2"), 4: np.dtype("<u4")}


def embedded_checksum(data: bytes | memoryview) -> bytes:
    """The checksum that a stored index states, unchecked."""
    return bytes(data[8 : _PREFIX.size])


def _checksum(fingerprint: bytes, body: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(fingerprint)
    digest.update(body)
    return digest.digest()


def narrow(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.min_scalar_type(int(array.max(initial=0))).newbyteorder("<"), copy=False)


def write(tables: Tables, vocabulary: Vocabulary) -> bytes:
    automaton, masks = tables.automaton, tables.masks
    notes = np.frombuffer(json.dumps(tables.notes).encode() if tables.notes else b"", np.uint8)
    arrays = [
        narrow(array)
        for array in (
            *(automaton.byte_class, automaton.slots, automaton.shapes, automaton.targets, tables.mask_ids),
            *(masks.dense, masks.parents, masks.cuts, masks.patch_offsets, masks.places, masks.flips, notes),
        )
    ]
    fingerprint = bytes.fromhex(vocabulary.fingerprint)
    header = _HEADER.pack(fingerprint[:4], *[a.size for a in arrays], *[a.itemsize for a in arrays])
    body = b"".join([header, *[array.tobytes() + bytes(-array.nbytes % 4) for array in arrays]])
    return _PREFIX.pack(_MAGIC, _VERSION, _checksum(fingerprint, body)) + body


def read(data: bytes | memoryview, vocabulary: Vocabulary) -> Tables:
    offset = _PREFIX.size + _HEADER.size
    if len(data) < offset or data[:4] != _MAGIC:
        raise FormatError("This is not a stored index.")
    _, version, checksum = _PREFIX.unpack_from(data)
    start, *sizes = _HEADER.unpack_from(data, _PREFIX.size)
    fingerprint = bytes.fromhex(vocabulary.fingerprint)
    if _checksum(fingerprint, memoryview(data)[_PREFIX.size :]) != checksum:
        raise FormatError("damaged")
    arrays = []
    for length, width in zip(sizes[:_ARRAYS], sizes[_ARRAYS:], strict=True):
        arrays.append(np.frombuffer(data, _TYPES[width], length, offset))
        offset += length * width + 3 & ~3
    byte_class, slots, shapes, targets, mask_ids, dense, parents, cuts, offsets, places, flips, notes = arrays
    automaton = Automaton(byte_class, slots.reshape(-1, int(byte_class.max()) + 1), shapes, targets)
    masks = Masks(dense.reshape(-1, mask_bytes(len(vocabulary))), parents, cuts, offsets, places, flips)
    return Tables(automaton, masks, mask_ids, tuple(json.loads(notes.tobytes())) if len(notes) else ())
