"""The masks of an index, each stored as a change to an earlier one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import Integers
from tokendex.tokenizers.text import LONGEST, TokenText

UNCUT = LONGEST
NO_TOKENS, ALL_BITS, FIRST_DENSE = range(3)
_FEW_PLACES = 24


class Masks(NamedTuple):
    """Sets of text tokens as packed bits. Mask 0 has no bit set, mask 1 has all, and the dense masks follow.

    Every other mask is an earlier one, less the tokens longer than its cut, with the bits of its patch
    flipped. Near the bound of a repeat, masks differ by length and little else, so their patches are short.
    """

    dense: NDArray[np.uint8]  # [mask - 2, byte of the mask]
    parents: Integers  # [mask]
    cuts: NDArray[np.uint8]  # [mask] -> a length in characters, or UNCUT
    patch_offsets: Integers  # [mask + 1] into the two below
    places: Integers  # [each patch in turn] -> a byte of the mask
    flips: NDArray[np.uint8]  # [each patch in turn] -> the bits to flip in it

    def few_words(self, mask: int) -> dict[int, int] | None:
        """Word -> its bits, if the mask is a short patch of the empty one."""
        start, stop = self.patch_offsets.item(mask), self.patch_offsets.item(mask + 1)
        if stop - start > _FEW_PLACES or self.parents.item(mask) != NO_TOKENS or (mask and start == stop):
            return None
        words: dict[int, int] = {}
        places, flips = self.places.item, self.flips.item
        for entry in range(start, stop):
            place = places(entry)
            words[place >> 2] = words.get(place >> 2, 0) | flips(entry) << 8 * (place & 3)
        return words

    def expand(self, mask: int, text: TokenText, bases: dict[int, NDArray[np.uint8]]) -> NDArray[np.uint8]:
        """The mask's bits in a new array. `bases` keeps the parents that had to be expanded for it."""
        first_patched, chain, known = FIRST_DENSE + len(self.dense), [], None
        while mask >= first_patched and (known := bases.get(mask)) is None:
            chain.append(mask)
            mask = self.parents.item(mask)
        bits: NDArray[np.uint8]
        if mask >= FIRST_DENSE:
            bits = (self.dense[mask - FIRST_DENSE] if known is None else known).copy()
        else:
            bits = np.frombuffer(bytearray(b"\xff" if mask else b"\0") * text.mask_bytes, np.uint8)
        for link in reversed(chain):
            if (cut := self.cuts.item(link)) != UNCUT:
                bits &= text.short(cut)
            start, stop = self.patch_offsets.item(link), self.patch_offsets.item(link + 1)
            if start < stop:
                places, flips = self.places[start:stop].astype(np.intp), self.flips[start:stop]
                bits[places] = flips if mask == NO_TOKENS else bits[places] ^ flips
            if link != chain[0]:
                bases[link] = bits.copy()
            mask = link
        return bits
