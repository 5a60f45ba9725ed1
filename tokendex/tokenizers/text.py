"""The bytes of a vocabulary's text tokens, as the engine reads them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tokendex._core import Library


class TokenText:
    """Token `t` adds `data[offsets[t]:offsets[t + 1]]` to a text. One that is never text adds nothing."""

    def __init__(self, data: bytes, offsets: NDArray[np.uint32]) -> None:
        self.data = data
        self.offsets = offsets  # [token + 1]
        self.mask_words = -(-(len(offsets) - 1) // 32)
        self._libraries: list[Library] = []

    @property
    def library(self) -> Library:
        """The trie, and the pieces of masks that all indexes of these tokens share."""
        # It takes no lock, so that a fork can strand none. Threads that race all end with the first one made.
        if not self._libraries:
            self._libraries.append(Library(self.data, self.offsets))
            del self._libraries[1:]
        return self._libraries[0]
