"""The masks of an index, each stored as a change to an earlier one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import Integers
from tokendex.tokenizers.text import LONGEST, TokenText

UNCUT = LONGEST


@dataclass(frozen=True, eq=False, slots=True)
class Masks:
    """Sets of text tokens as packed bits. Mask 0 is empty, and the dense masks follow it.

    Every other mask is an earlier one, less the tokens longer than its cut, with the bits of its patch flipped.
    Near the bound of a repeat, masks differ by length and little else, so the cut leaves short patches.
    """

    dense: NDArray[np.uint8]  # [mask - 1, byte of the mask]
    parents: Integers  # [mask]
    cuts: NDArray[np.uint8]  # [mask] -> a length in characters, or UNCUT
    patch_offsets: Integers  # [mask + 1] into the two below
    places: Integers  # [each patch in turn] -> a byte of the mask
    flips: NDArray[np.uint8]  # [each patch in turn] -> the bits to flip in it

    def expand(self, mask: int, text: TokenText) -> NDArray[np.uint8]:
        """The mask's bits in a new array."""
        chain = []
        while mask > len(self.dense):
            chain.append(mask)
            mask = self.parents.item(mask)
        bits: NDArray[np.uint8] = (
            self.dense[mask - 1].copy() if mask else np.zeros(self.dense.shape[1], np.uint8)
        )
        for link in reversed(chain):
            if (cut := self.cuts.item(link)) != UNCUT:
                short = text.short(cut)
                bits[: len(short)] &= short
            start, stop = self.patch_offsets.item(link), self.patch_offsets.item(link + 1)
            if start < stop:
                places, flips = self.places[start:stop].astype(np.intp), self.flips[start:stop]
                bits[places] = bits[places] ^ flips if mask else flips
            mask = link
        return bits


def mask_bytes(tokens: int) -> int:
    """The size of a mask: whole words of 32 bits."""
    return -(-tokens // 32) * 4
