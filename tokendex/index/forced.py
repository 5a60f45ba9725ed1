"""The bytes that every completion starts with."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from tokendex.index.index import Index


def forced_bytes(index: Index, state: int) -> bytes:
    """Follow every tokenization at once, a byte at a time, while all agree. The automaton alone would stop
    short where it offers a byte that the vocabulary cannot spell."""
    if index.is_accepting(state):
        return b""
    text = index.vocabulary._text
    data = np.frombuffer(text.data, np.uint8)
    forced = bytearray()
    boundary: int | None = state  # The state here, if some tokenization ends a token here.
    begun = np.zeros((2, 0), np.int64)  # The places in `data` of the rest of each token under way.
    while True:
        if boundary is not None:
            if index.is_accepting(boundary):
                break
            tokens = index.allowed_tokens(boundary)
            begun = np.concatenate([begun, [text.offsets[tokens], text.offsets[tokens + 1]]], axis=1)
            state, since = boundary, len(forced)
        following = data[begun[0]]
        if (following != following[0]).any():
            break
        forced.append(following[0])
        begun[0] += 1
        unfinished = begun[0] < begun[1]
        boundary = None if unfinished.all() else index._advance(state, bytes(forced[since:]))
        begun = begun[:, unfinished]
    return bytes(forced)
