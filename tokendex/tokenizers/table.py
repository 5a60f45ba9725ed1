"""A vocabulary's tokens as the engine reads them: what all choices of EOS share, and what one choice adds."""

from __future__ import annotations

from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from tokendex._core import SharedMaskCache
from tokendex.concurrency import cached_property
from tokendex.tokenizers.digest import digest_parts


class SharedTokens:
    """Token `t` is spelt `data[offsets[t]:offsets[t + 1]]`. Nothing here depends on which are special."""

    def __init__(self, data: bytes, offsets: NDArray[np.uint32], unused: NDArray[np.uint32]) -> None:
        self.data = data
        self.offsets = offsets  # [token + 1]
        self.unused = unused  # sorted ids
        self.digest = digest_parts(offsets.data, unused.data, data)
        self._tables: WeakValueDictionary[bytes, TokenTable] = WeakValueDictionary()

    @cached_property
    def mask_cache(self) -> SharedMaskCache:
        """The token trie, and the partial masks that all indexes of these tokens share."""
        return SharedMaskCache(self.data, self.offsets)

    def table(self, special: NDArray[np.uint32]) -> TokenTable:
        return self._tables.setdefault(special.tobytes(), TokenTable(self, special))


class TokenTable:
    """The shared tokens, of which the special ones are never text. `token_table` gives a vocabulary's."""

    def __init__(self, shared: SharedTokens, special: NDArray[np.uint32]) -> None:
        self.shared = shared
        self.data, self.offsets, self.unused = shared.data, shared.offsets, shared.unused
        self.special = special  # sorted ids, EOS included
        self.mask_words = -(-(len(shared.offsets) - 1) // 32)

    @cached_property
    def mask_cache(self) -> SharedMaskCache:
        return self.shared.mask_cache.with_special(self.special)

    def spelling(self, token_id: int) -> bytes | None:
        """A token's bytes, even if it is special. `None` for an unused id."""
        start, end = self.offsets[token_id : token_id + 2].tolist()
        return None if start == end and token_id in self.unused else self.data[start:end]

    def ids(self) -> NDArray[np.intp]:
        """Of the tokens that add some bytes to a text."""
        lengths = np.diff(self.offsets)
        lengths[self.special] = 0
        return np.flatnonzero(lengths)

    def texts(self, ids: NDArray[np.intp] | None = None) -> dict[int, bytes]:
        """The bytes of these text tokens, or else of all."""
        ids = self.ids() if ids is None else ids
        spans = zip(ids.tolist(), self.offsets[ids].tolist(), self.offsets[ids + 1].tolist(), strict=True)
        return {token: self.data[start:end] for token, start, end in spans}
