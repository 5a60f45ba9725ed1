"""A mask as a value.

It is the bytes of a bitmask's little-endian words. Bytes hash once and compare by content, so every
memo of masks is shared by all the processors of a process, however briefly each one lives.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tokendex.tokenizers import Vocabulary

Mask: TypeAlias = bytes

# The score that allowed tokens get when an earlier processor has banned them all. It is low enough for
# beam search to prefer any other beam, and stays finite in half precision at a temperature of 0.01.
RESCUE_SCORE = -100.0


def from_flags(allowed: NDArray[np.bool_]) -> Mask:
    bits = np.packbits(allowed, bitorder="little").tobytes()
    return bits + bytes(-len(bits) % 4)


@functools.lru_cache(maxsize=8)
def only_eos(vocabulary: Vocabulary) -> Mask:
    return from_flags(np.isin(np.arange(len(vocabulary)), vocabulary.eos_token_ids))


def to_flags(mask: Mask, width: int) -> NDArray[np.bool_]:
    """Whether each of `width` columns is allowed. Those past the vocabulary are not."""
    return np.unpackbits(np.frombuffer(mask, np.uint8), count=width, bitorder="little").view(np.bool_)


def allows_any(mask: Mask, tokens: Iterable[int]) -> bool:
    for token in tokens:  # noqa: SIM110 (`any` takes three times as long, at every step.)
        if mask[token >> 3] >> (token & 7) & 1:
            return True
    return False


def first_allowed(mask: Mask) -> int:
    """The lowest allowed id. If its score is not banned, the row needs no rescue."""
    byte = len(mask) - len(mask.lstrip(b"\0"))
    return 8 * byte + (mask[byte] & -mask[byte]).bit_length() - 1
