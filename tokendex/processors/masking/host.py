"""Masking logits that lie in the host's memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokendex.processors.masks import RESCUE_SCORE, Mask, first_allowed, to_flags

# Up to this share of a row, copying the allowed columns one by one beats a pass over the whole row.
_FEW = 1 / 16


def mask_on_host(logits: NDArray[Any], masks: Sequence[Mask | None], banned: float) -> NDArray[Any]:
    out = np.empty(logits.shape, logits.dtype)
    width = logits.shape[1]
    for number, mask in enumerate(masks):
        row, target = logits[number], out[number]
        if mask is None:
            target[:] = row
            continue
        witness, allowed = _plan(mask, width)
        doubtful = row.item(witness) <= banned
        if allowed is None:
            # One pass, which is no slower than a plain copy.
            np.fmin(row, _ceiling(mask, width, logits.dtype), target)
        else:
            target.fill(-np.inf)
            target[allowed] = row[allowed]
        if doubtful and target.max() <= banned:
            target[to_flags(mask, width)] = RESCUE_SCORE
    return out


@functools.lru_cache(maxsize=512)
def _plan(mask: Mask, width: int) -> tuple[int, NDArray[np.intp] | None]:
    """One allowed column, and all of them if they are few."""
    flags = to_flags(mask, width)
    few = np.count_nonzero(flags) <= width * _FEW
    return min(first_allowed(mask), width - 1), np.flatnonzero(flags) if few else None


@functools.lru_cache(maxsize=64)
def _ceiling(mask: Mask, width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """For each column: -inf, or NaN, which `fmin` passes over."""
    octets = np.frombuffer(mask.ljust(-(-width // 8), b"\0"), np.uint8)
    return _octet_ceilings(dtype).take(octets, axis=0).ravel()[:width]


@functools.cache
def _octet_ceilings(dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.where(to_flags(bytes(range(256)), 8 * 256), np.nan, -np.inf).astype(dtype).reshape(256, 8)
