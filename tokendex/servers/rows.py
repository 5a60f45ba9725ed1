"""The rows of a server's bitmask, as NumPy views."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch


class Rows(dict[int, NDArray[np.int32]]):
    """Indexing a tensor costs several times what filling its row does, so each view is made once."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        self._array = tensor.numpy()

    def __missing__(self, index: int) -> NDArray[np.int32]:
        row: NDArray[np.int32] = self._array[index]
        self[index] = row
        return row
