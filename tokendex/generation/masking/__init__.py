"""Applying a batch's masks by the path that suits its logits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tokendex.generation.masking.host import mask_array, mask_tensor
from tokendex.generation.masks import Mask


def masked(logits: Any, masks: Sequence[Mask | None], overwrite: bool = False) -> Any:
    """New [row, column] logits of the same kind, type and device, with -inf wherever a mask forbids.

    None frees a row. An allowed score is unchanged, unless all of a row's allowed scores were banned:
    at -inf, or at the type's lowest number, which is what transformers' `remove_invalid_values` leaves.
    With `overwrite`, contiguous logits on the CPU are changed, and are themselves the result.
    """
    if isinstance(logits, np.ndarray):
        return mask_array(logits, masks, overwrite)
    if logits.is_cpu and not logits.requires_grad:
        return mask_tensor(logits, masks, overwrite)

    from tokendex.generation.masking.device import mask_on_device

    return mask_on_device(logits, masks)
