"""Masking logits that lie in the host's memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tokendex import _core
from tokendex.generation.masks import RESCUE_SCORE, Mask

if TYPE_CHECKING:
    import torch


def mask_array(logits: NDArray[Any], masks: Sequence[Mask | None], overwrite: bool) -> NDArray[Any]:
    if not logits.dtype.isnative:
        native = logits.astype(logits.dtype.newbyteorder())
        return mask_array(native, masks, overwrite=True).astype(logits.dtype)
    return _mask(logits, masks, _special_scores(logits.dtype), overwrite)


def mask_tensor(logits: torch.Tensor, masks: Sequence[Mask | None], overwrite: bool) -> torch.Tensor:
    import torch

    # NumPy lacks most of the narrow types, so they go through it as integers.
    stand_in, special_scores = _for_numpy(logits.dtype)
    array = (logits if stand_in is None else logits.view(stand_in)).numpy()
    out = _mask(array, masks, special_scores, overwrite)
    if out is array:
        return logits
    return torch.from_numpy(out) if stand_in is None else torch.from_numpy(out).view(logits.dtype)


def _mask(
    scores: NDArray[Any], masks: Sequence[Mask | None], special_scores: bytes, overwrite: bool
) -> NDArray[Any]:
    if not scores.flags.carray:  # Contiguous, aligned and writable.
        out = scores = np.array(scores, order="C")
    else:
        out = scores if overwrite else np.empty(scores.shape, scores.dtype)
    _core.mask_scores(scores, out, tuple(masks), special_scores)
    return out


@functools.cache
def _special_scores(dtype: np.dtype[Any]) -> bytes:
    return np.array([-np.inf, np.finfo(dtype).min, RESCUE_SCORE], dtype).tobytes()


@functools.cache
def _for_numpy(dtype: torch.dtype) -> tuple[torch.dtype | None, bytes]:
    """The integer type that stands in for it, if it needs one, and its special scores."""
    import torch

    scores = torch.tensor([-np.inf, torch.finfo(dtype).min, RESCUE_SCORE], dtype=torch.float64, device="cpu")
    stand_in = {1: torch.int8, 2: torch.int16}.get(dtype.itemsize)
    return stand_in, scores.to(dtype).view(torch.uint8).numpy().tobytes()
