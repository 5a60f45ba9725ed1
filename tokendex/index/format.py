"""The stored form of an index. docs/file-format.md describes it."""

from __future__ import annotations

import json
import struct
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from tokendex import _core
from tokendex.errors import FormatError
from tokendex.tokenizers import Vocabulary, token_text

_MAGIC, _VERSION = b"TDXI", 3
_VERSIONS = (1, 2, _VERSION)  # The core reads a program of version 2 as it is.
# Magic, version, the checksum of all that follows it, and the vocabulary's fingerprint.
_PREFIX = struct.Struct("<4sI16s32s")
_CHECKED_FROM = 24
_HEADER = struct.Struct("<I")  # The program's size.
# The first byte that has a class; the highest class; the widths of the seven arrays of numbers; where each
# array but the last stops.
_HEADER_1 = struct.Struct("<BB7s12I")
_REMEDY = "Compile the index again."


class Compiled(NamedTuple):
    core: _core.Index
    notes: tuple[str, ...]
    version1: bytes | None = None  # What it was converted from.


def write(core: _core.Index, notes: tuple[str, ...], vocabulary: Vocabulary) -> bytes:
    program, text = core.store(), json.dumps(notes).encode() if notes else b""
    rest = b"".join([bytes.fromhex(vocabulary.fingerprint), _HEADER.pack(len(program)), program, text])
    return _PREFIX.pack(_MAGIC, _VERSION, _checksum(_VERSION, rest), b"")[:_CHECKED_FROM] + rest


def _checksum(version: int, data: bytes | memoryview) -> bytes:
    """The seed tells version 3 from version 2, whose layout begins alike."""
    return xxh3_128_digest(data, seed=0 if version < 3 else version)


def checked(given: object) -> memoryview:
    """The data, if its checksum holds."""
    data = memoryview(bytes(given) if isinstance(given, bytes | bytearray | memoryview) else b"")
    version, checksum, _ = _read_prefix(data)
    if version in _VERSIONS and _checksum(version, data[_CHECKED_FROM:]) != checksum:
        raise FormatError(f"The stored index is damaged: its checksum differs. {_REMEDY}")
    return data


def read(data: memoryview, vocabulary: Vocabulary, pieces: bytes | memoryview = b"") -> Compiled:
    """Check all but the checksum. The result shares no memory with the data."""
    version, _, fingerprint = _read_prefix(data)
    if version not in _VERSIONS:
        raise FormatError(f"The index has format {version}, and this tokendex reads {_VERSION}. Upgrade it.")
    if fingerprint.hex() != vocabulary.fingerprint:
        raise FormatError(
            f"The index is for another vocabulary ({fingerprint.hex():.12}..., not "
            f"{vocabulary.fingerprint:.12}...). Pass the tokenizer and the EOS ids that it was compiled with."
        )
    try:
        if version == 1:
            return _read_version1(data, vocabulary)
        start = _PREFIX.size + _HEADER.size
        stop = start + _HEADER.unpack_from(data, _PREFIX.size)[0]
        library = token_text(vocabulary).library
        core = _core.Index.load(library, vocabulary.eos_token_ids, data[start:stop], pieces)
        return Compiled(core, _read_notes(data[stop:]))
    except (FormatError, ValueError, TypeError, RecursionError, struct.error):
        raise FormatError(
            f"The stored index is malformed: a number in it is out of bounds. {_REMEDY}"
        ) from None


def _read_prefix(data: memoryview) -> tuple[int, bytes, bytes]:
    if len(data) < _PREFIX.size or data[:4] != _MAGIC:
        raise FormatError("This is not a whole stored index. Pass what Index.to_bytes gave.")
    return _PREFIX.unpack_from(data)[1:]


def _read_version1(data: memoryview, vocabulary: Vocabulary) -> Compiled:
    """Only its automaton is read. The masks follow from that."""
    first_byte, last_class, widths, *stops = _HEADER_1.unpack_from(data, _PREFIX.size)
    arrays = [
        data[start:stop] for start, stop in zip([_PREFIX.size + _HEADER_1.size, *stops], stops, strict=False)
    ]
    numbers = [np.frombuffer(arrays[at], f"<u{widths[at]}").astype(np.uint32) for at in range(4)]
    byte_classes, slots = (bytes(first_byte) + arrays[7]).ljust(256, b"\0"), arrays[8]
    library, eos = token_text(vocabulary).library, vocabulary.eos_token_ids
    core = _core.Index.load_version1(library, eos, byte_classes, last_class + 1, slots, *numbers)
    return Compiled(core, _read_notes(data[stops[-1] :]), bytes(data))


def _read_notes(data: memoryview) -> tuple[str, ...]:
    notes = tuple(json.loads(bytes(data))) if data else ()
    if not all(isinstance(note, str) for note in notes):
        raise TypeError
    return notes
