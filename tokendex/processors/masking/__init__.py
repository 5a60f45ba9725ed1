"""Applying a batch's masks by the path that suits its logits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tokendex.processors.masking.host import mask_on_host
from tokendex.processors.masks import Mask


def masked(logits: Any, masks: Sequence[Mask | None]) -> Any:
    """New [row, column] logits of the same kind, type and device, with -inf wherever a mask forbids.

    None frees a row. An allowed score is unchanged, unless all of a row's allowed scores were banned:
    at -inf, or at the type's lowest number, which is what transformers' `remove_invalid_values` leaves.
    """
    if isinstance(logits, np.ndarray):
        return mask_on_host(logits, masks, float(np.finfo(logits.dtype).min))

    import torch

    if not logits.is_cpu or logits.requires_grad:
        from tokendex.processors.masking.device import mask_on_device

        return mask_on_device(logits, masks)
    banned = torch.finfo(logits.dtype).min
    if logits.element_size() >= 4:
        return torch.from_numpy(mask_on_host(logits.numpy(), masks, banned))
    # NumPy lacks bfloat16 and is slow on float16. Both come back from float32 unchanged.
    return torch.from_numpy(mask_on_host(logits.float().numpy(), masks, banned)).to(logits.dtype)
