"""An index in the stored form of 0.1. docs/file-format.md describes it."""

from __future__ import annotations

import struct

import numpy as np

from tokendex import _core
from tokendex.tokenizers import Vocabulary, token_table

# The first byte that has a class; the highest class; the widths of the seven arrays of numbers; where each
# array but the last stops.
_HEADER = struct.Struct("<BB7s12I")


def read_version1(data: memoryview, at: int, vocabulary: Vocabulary) -> tuple[_core.Index, memoryview]:
    """The index whose header lies at this place, and its notes. The masks follow from its automaton."""
    first_byte, last_class, widths, *stops = _HEADER.unpack_from(data, at)
    arrays = [data[start:stop] for start, stop in zip([at + _HEADER.size, *stops], stops, strict=False)]
    numbers = [np.frombuffer(arrays[place], f"<u{widths[place]}").astype(np.uint32) for place in range(4)]
    byte_classes, slots = (bytes(first_byte) + arrays[7]).ljust(256, b"\0"), arrays[8]
    mask_cache, eos = token_table(vocabulary).mask_cache, vocabulary.eos_token_ids
    core = _core.Index.load_version1(mask_cache, eos, byte_classes, last_class + 1, slots, *numbers)
    return core, data[stops[-1] :]
