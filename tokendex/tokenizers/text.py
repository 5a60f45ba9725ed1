"""The bytes of a vocabulary's text tokens, in the forms that the engine reads."""

from __future__ import annotations

from struct import Struct

import numpy as np
from numpy.typing import NDArray

from tokendex.tokenizers.trie import Trie

LONGEST = 255  # Lengths are kept in a byte.
_ONES = np.array([byte.bit_count() for byte in range(256)], np.uint8)


class TokenText:
    """Token `t` adds `data[offsets[t]:offsets[t + 1]]` to a text. One that is never text adds nothing.

    The other forms are made on first use: a cache hit needs none of them. They take no lock, so that a
    `fork` can strand none. Threads that race only do the same work twice.
    """

    def __init__(self, data: bytes, offsets: NDArray[np.uint32]) -> None:
        self.data = data
        self.offsets = offsets  # [token + 1]
        self.bounds = offsets.data  # The same, for Python to index.
        self.mask_bytes = -(-(len(offsets) - 1) // 32) * 4  # A mask is whole words of 32 bits.
        self.clear_mask = Struct(f"{self.mask_bytes}x").pack_into  # Python's quickest way to write zeros.
        self._trie: Trie | None = None
        self._after: dict[bytes, Trie] = {}
        self._lengths: NDArray[np.uint8] | None = None
        self._short: dict[int, NDArray[np.uint8]] = {}

    @property
    def trie(self) -> Trie:
        """Its words are the tokens."""
        if self._trie is None:
            offsets = self.offsets.astype(np.intp)
            self._trie = Trie(np.frombuffer(self.data, np.uint8), offsets[:-1], offsets[1:])
        return self._trie

    def after(self, marks: bytes) -> Trie:
        """Its words are all that follows one of these bytes within a token."""
        if marks not in self._after:
            data, offsets = np.frombuffer(self.data, np.uint8), self.offsets.astype(np.intp)
            places = np.concatenate([np.flatnonzero(data == mark) for mark in marks])
            self._after[marks] = Trie(data, places + 1, offsets[np.searchsorted(offsets, places, "right")])
        return self._after[marks]

    @property
    def after_continuations(self) -> Trie:
        """Its words are the tokens that begin inside a character, less their bytes of that character."""
        if b"" not in self._after:
            continuing = np.append(np.frombuffer(self.data, np.int8) < -64, False)
            offsets = self.offsets.astype(np.intp)
            tokens = np.flatnonzero(continuing[offsets[:-1]])
            starts, stops = offsets[tokens], offsets[tokens + 1]
            for _ in range(3):
                starts += continuing[starts] & (starts < stops)
            self._after[b""] = Trie(np.frombuffer(self.data, np.uint8), starts, stops)
        return self._after[b""]

    @property
    def lengths(self) -> NDArray[np.uint8]:
        """[token] -> how many characters begin in it, up to `LONGEST`. Stored indexes rely on this count."""
        if self._lengths is None:
            # A bit for each byte that begins a character: eight times fewer to add up.
            begins = np.packbits(
                np.append(np.frombuffer(self.data, np.int8) >= -64, False), bitorder="little"
            )
            places, ones = (self.offsets >> 3).astype(np.intp), _ONES.take(begins)
            before = np.add.accumulate(ones, dtype=np.uint32).take(places)
            before -= _ONES.take(begins.take(places) >> (self.offsets.astype(np.uint8) & 7))
            self._lengths = np.minimum(np.diff(before), LONGEST).astype(np.uint8)
        return self._lengths

    def short(self, most: int) -> NDArray[np.uint8]:
        """The packed bits of the tokens whose length is at most this."""
        if most not in self._short:
            self._short[most] = self.pack(self.lengths <= most)
        return self._short[most]

    def pack(self, allowed: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """The mask of [token] -> whether it is allowed."""
        bits = np.packbits(allowed, bitorder="little")
        return bits if len(bits) == self.mask_bytes else np.pad(bits, (0, -len(bits) % 4))
