"""The bytes of a vocabulary's text tokens, in the forms that the engine reads."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


class TokenText:
    """Token `t` adds `data[offsets[t]:offsets[t + 1]]` to a text. One that is never text adds nothing."""

    def __init__(self, data: bytes, offsets: NDArray[np.uint32]) -> None:
        self.data = data
        self.offsets = offsets  # [token + 1]
