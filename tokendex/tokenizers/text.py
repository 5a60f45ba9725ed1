"""A vocabulary's tokens as the engine reads them: what all choices of EOS share, and what one choice adds."""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from tokendex._core import Library
from tokendex.tokenizers.digest import digest_parts


class SharedTokens:
    """Token `t` is spelt `data[offsets[t]:offsets[t + 1]]`. Nothing here depends on which are special."""

    def __init__(self, data: bytes, offsets: NDArray[np.uint32], unused: NDArray[np.uint32]) -> None:
        self.data = data
        self.offsets = offsets  # [token + 1]
        self.unused = unused  # sorted ids
        self.digest = digest_parts(offsets.data, unused.data, data)
        self._libraries: list[Library] = []
        self._texts: WeakValueDictionary[bytes, TokenText] = WeakValueDictionary()

    @property
    def library(self) -> Library:
        """The trie, and the pieces of masks that all indexes of these tokens share."""
        return _only(self._libraries, lambda: Library(self.data, self.offsets))

    def text(self, special: NDArray[np.uint32]) -> TokenText:
        return self._texts.setdefault(special.tobytes(), TokenText(self, special))


class TokenText:
    """The shared tokens, of which the special ones are never text."""

    def __init__(self, shared: SharedTokens, special: NDArray[np.uint32]) -> None:
        self.shared = shared
        self.special = special  # sorted ids, EOS included
        self.mask_words = -(-(len(shared.offsets) - 1) // 32)
        self._libraries: list[Library] = []

    @property
    def library(self) -> Library:
        return _only(self._libraries, lambda: self.shared.library.with_special(self.special))

    def ids(self) -> NDArray[np.intp]:
        """Of the tokens that add some bytes to a text."""
        lengths = np.diff(self.shared.offsets)
        lengths[self.special] = 0
        return np.flatnonzero(lengths)

    def texts(self, ids: NDArray[np.intp] | None = None) -> dict[int, bytes]:
        """The bytes of these text tokens, or else of all."""
        ids, data, offsets = self.ids() if ids is None else ids, self.shared.data, self.shared.offsets
        spans = zip(ids.tolist(), offsets[ids].tolist(), offsets[ids + 1].tolist(), strict=True)
        return {token: data[start:end] for token, start, end in spans}


def _only(made: list[Library], make: Callable[[], Library]) -> Library:
    # It takes no lock, so that a fork can strand none. Threads that race all end with the first one made.
    if not made:
        made.append(make())
        del made[1:]
    return made[0]
