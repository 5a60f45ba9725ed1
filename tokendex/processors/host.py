"""Masking logits that lie in the host's memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokendex.processors.masks import RESCUE_SCORE, Mask, first_allowed, to_flags

# Up to this share of a row, writing the odd columns one by one beats a pass over a row of ceilings.
_FEW = 1 / 16


class _Plan(NamedTuple):
    """The cheapest way to apply one mask to rows of one width and type. One of the arrays is set."""

    witness: int
    allowed: NDArray[np.intp] | None = None
    forbidden: NDArray[np.intp] | None = None
    ceiling: NDArray[Any] | None = None  # [column]; -inf, or NaN, which `fmin` passes over


def mask_on_host(logits: NDArray[Any], masks: Sequence[Mask | None], banned: Any) -> NDArray[Any]:
    out = np.empty(logits.shape, logits.dtype)
    width = logits.shape[1]
    for number, mask in enumerate(masks):
        row, target = logits[number], out[number]
        if mask is None:
            target[:] = row
            continue
        witness, allowed, forbidden, ceiling = _plan(mask, width, logits.dtype)
        if allowed is not None:
            target.fill(-np.inf)
            target[allowed] = row[allowed]
        elif ceiling is not None:
            np.fmin(row, ceiling, out=target)
        else:
            target[:] = row
            target[forbidden] = -np.inf
        if row[witness] <= banned and target.max() <= banned:
            target[to_flags(mask, width)] = RESCUE_SCORE
    return out


@functools.lru_cache(maxsize=256)
def _plan(mask: Mask, width: int, dtype: np.dtype[Any]) -> _Plan:
    flags = to_flags(mask, width)
    count = np.count_nonzero(flags)
    witness = min(first_allowed(mask), width - 1)
    if count <= width * _FEW:
        return _Plan(witness, allowed=np.flatnonzero(flags))
    if width - count <= width * _FEW:
        return _Plan(witness, forbidden=np.flatnonzero(~flags))
    return _Plan(witness, ceiling=np.array([-np.inf, np.nan], dtype=dtype).take(flags.view(np.uint8)))
