"""An index in the stored form of 0.1: a header, twelve arrays with no padding, and the notes.

Six of the arrays are its automaton. State 0 is dead, state 1 follows EOS, and state 2 is the initial one.

    0  shapes       [state] its row of slots
    1  first edges  [state] where its targets start
    2  targets      for each state, as many states as the highest slot of its shape
    3  mask ids     [state] twice its mask, plus 1 if it accepts; 0 if no tokens finish a match from it
    7  classes      [byte - first byte] its class. All other bytes have class 0, which leads nowhere
    8  slots        [shape, class] which of a state's targets the class leads to, from 1; 0 for none

The others hold its masks. They follow from the automaton, and so are never read.
"""

from __future__ import annotations

import struct

import numpy as np

from tokendex import _core
from tokendex.tokenizers import Vocabulary, token_table

# The first byte that has a class; the highest class; the widths of the seven arrays of numbers; where each
# array but the last stops.
_HEADER = struct.Struct("<BB7s12I")


def read_version1(data: memoryview, at: int, vocabulary: Vocabulary) -> tuple[_core.Index, memoryview]:
    """The index whose header lies at this place, and its notes."""
    first_byte, last_class, widths, *stops = _HEADER.unpack_from(data, at)
    arrays = [data[start:stop] for start, stop in zip([at + _HEADER.size, *stops], stops, strict=False)]
    numbers = [np.frombuffer(arrays[place], f"<u{widths[place]}").astype(np.uint32) for place in range(4)]
    byte_classes, slots = (bytes(first_byte) + arrays[7]).ljust(256, b"\0"), arrays[8]
    mask_cache, eos = token_table(vocabulary).mask_cache, vocabulary.eos_token_ids
    core = _core.Index.load_version1(mask_cache, eos, byte_classes, last_class + 1, slots, *numbers)
    return core, data[stops[-1] :]
