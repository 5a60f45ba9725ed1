"""The masks of an index, each stored as a change to an earlier one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokendex.tokenizers.text import LONGEST, TokenText

UNCUT = LONGEST
NO_TOKENS, ALL_BITS, FIRST_DENSE = range(3)
_FEW_PLACES = 20  # More are written more slowly than a whole mask is copied.
_LONG_PATCH = 32  # Python flips this many bytes sooner than NumPy starts.
_BYTE = np.dtype(np.uint8)


class Masks(NamedTuple):
    """Sets of text tokens as packed bits. Mask 0 has no bit set, mask 1 has all, and the dense masks follow.

    Every other mask is an earlier one, less the tokens longer than its cut, with the bits of its patch
    flipped. Near the bound of a repeat, masks differ by length and little else, so their patches are short.
    """

    dense: memoryview  # [each dense mask in turn] -> a byte of it
    parents: memoryview  # [mask]
    cuts: memoryview  # [mask] -> a length in characters, or UNCUT
    patch_offsets: memoryview  # [mask + 1] into the two below
    places: memoryview  # [each patch in turn] -> a byte of the mask, ascending
    flips: memoryview  # [each patch in turn] -> the bits to flip in it

    def few_bytes(self, mask: int, more_tokens: Sequence[int]) -> tuple[tuple[int, int], ...] | None:
        """The place and the bits of each byte that the mask and these tokens touch, if those are few."""
        start, stop = self.patch_offsets[mask], self.patch_offsets[mask + 1]
        if stop - start + len(more_tokens) > _FEW_PLACES or self.parents[mask] or (mask and start == stop):
            return None
        pairs = zip(self.places[start:stop], self.flips[start:stop])  # noqa: B905 (`strict` takes longer)
        if not more_tokens:
            return tuple(pairs)
        bits = dict(pairs)
        for token in more_tokens:
            bits[token >> 3] = bits.get(token >> 3, 0) | 1 << (token & 7)
        return tuple(bits.items())

    def expand(self, mask: int, text: TokenText, bases: dict[int, bytearray]) -> bytearray:
        """The mask's bits in a new buffer. `bases` keeps the parents that had to be expanded for it."""
        dense, parents, cuts, offsets, all_places, all_flips = self
        size = text.mask_bytes
        first_patched, chain, known = FIRST_DENSE + len(dense) // size, [], None
        while mask >= first_patched and (known := bases.get(mask)) is None:
            chain.append(mask)
            mask = parents[mask]
        if mask >= FIRST_DENSE:
            buffer = bytearray(known or dense[(mask - FIRST_DENSE) * size : (mask - FIRST_DENSE + 1) * size])
        else:
            buffer = bytearray(b"\xff") * size if mask else bytearray(size)
        for link in reversed(chain):
            start, stop = offsets[link], offsets[link + 1]
            places, flips = all_places[start:stop], all_flips[start:stop]
            if cuts[link] != UNCUT:
                bits = np.frombuffer(buffer, _BYTE)
                bits &= text.short(cuts[link])
            if stop - start > _LONG_PATCH:
                bits, values = np.frombuffer(buffer, _BYTE), np.frombuffer(flips, _BYTE)
                at = np.frombuffer(places, places.format).astype(np.intp)
                bits[at] = values if mask == NO_TOKENS else bits.take(at) ^ values
            else:
                for place, flip in zip(places, flips, strict=True):
                    buffer[place] ^= flip
            if link != chain[0]:
                bases[link] = buffer.copy()
            mask = link
        return buffer
