"""Masking logits where they lie, with the masks kept on the same device.

A mask is uploaded when it is first used. After that, a step sends one small integer for each row.
"""

from __future__ import annotations

import functools
import importlib.util
import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from tokendex.generation.masks import RESCUE_SCORE, Mask, first_allowed

# (logits, table, each row's slot or -1) -> masked logits
Applier: TypeAlias = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]

# About 2,000 masks of a 131,072-token vocabulary.
TABLE_BYTES = 32 << 20


class MaskTable:
    """The most recently used masks, for logits of one width on one device."""

    def __init__(
        self, device: torch.device, width: int, apply: Applier, max_bytes: int = TABLE_BYTES
    ) -> None:
        self._width = width
        columns = -(-width // 32) + 1
        self._capacity = max(1, max_bytes // (4 * columns))
        # Made under `inference_mode`, the table could not be written outside it.
        with torch.inference_mode(False):
            # [slot, word]; the last column holds the mask's lowest allowed id
            self.words = torch.empty((self._capacity, columns), dtype=torch.int32, device=device)
        self._slots: OrderedDict[Mask, int] = OrderedDict()
        self._lock = threading.Lock()
        self._apply = apply

    def apply(self, logits: torch.Tensor, masks: Sequence[Mask | None]) -> torch.Tensor:
        if len(masks) > self._capacity:
            # A part never has more masks than the table has slots, so it evicts none of its own.
            parts = [slice(start, start + self._capacity) for start in range(0, len(masks), self._capacity)]
            return torch.cat([self.apply(logits[part], masks[part]) for part in parts])
        # The lock lasts until the work is queued: a later upload to a slot then runs after it.
        with self._lock:
            slot_of = {mask: -1 if mask is None else self._slot(mask) for mask in dict.fromkeys(masks)}
            slots = np.array([slot_of[mask] for mask in masks], dtype=np.int32)
            apply = apply_with_torch if logits.requires_grad else self._apply
            return apply(logits, self.words, _upload(slots, logits.device))

    def _slot(self, mask: Mask) -> int:
        slot = self._slots.get(mask)
        if slot is not None:
            self._slots.move_to_end(mask)
            return slot
        row = np.zeros(self.words.shape[1], dtype=np.int32)
        words = np.frombuffer(mask, dtype="<i4")[: len(row) - 1]
        row[: len(words)] = words
        row[-1] = min(first_allowed(mask), self._width - 1)
        full = len(self._slots) == self._capacity
        slot = self._slots.popitem(last=False)[1] if full else len(self._slots)
        try:
            self.words[slot].copy_(_upload(row, self.words.device))
        except BaseException:
            self._slots.clear()  # slots are numbered by the count, so there must be no gap
            raise
        self._slots[mask] = slot
        return slot


def _upload(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    # CUDA has read ordinary host memory by the time that it returns, so there is no need to wait for it.
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def mask_on_device(logits: torch.Tensor, masks: Sequence[Mask | None]) -> torch.Tensor:
    # Work on one stream runs in order, so with a table for each stream no slot changes under a kernel.
    stream = torch.cuda.current_stream(logits.device).cuda_stream if logits.is_cuda else 0
    return _table(logits.device, logits.shape[1], stream).apply(logits, masks)


def apply_with_torch(logits: torch.Tensor, table: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
    """What the kernel does, in plain operations that never wait for the device."""
    free = (slots < 0)[:, None]
    octets = table[slots.clamp(min=0).long(), :-1].view(torch.uint8)  # [row, byte]
    bits = (2 ** torch.arange(8, device=logits.device)).to(torch.uint8)
    allowed = (octets[:, :, None] & bits).flatten(1)[:, : logits.shape[1]].bool() | free
    out = logits.masked_fill(~allowed, -torch.inf)
    stuck = (out.amax(dim=1, keepdim=True) <= torch.finfo(logits.dtype).min) & ~free
    return out.masked_fill(allowed & stuck, RESCUE_SCORE)


@functools.lru_cache(maxsize=8)
def _table(device: torch.device, width: int, stream: int) -> MaskTable:
    return MaskTable(device, width, _fused_or_plain if _has_kernel(device) else apply_with_torch)


def _has_kernel(device: torch.device) -> bool:
    return device.type == "cuda" and importlib.util.find_spec("triton") is not None


_kernel_failed = threading.Event()


def _fused_or_plain(logits: torch.Tensor, table: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
    if not _kernel_failed.is_set():
        try:
            from tokendex.generation.masking.kernel import apply_with_triton

            return apply_with_triton(logits, table, slots)
        except torch.cuda.OutOfMemoryError:
            raise
        except Exception as error:  # Triton needs a C compiler and a recent GPU, and has no one error
            _kernel_failed.set()
            warnings.warn(
                f"tokendex cannot run its Triton kernel, and masks with plain torch instead: {error!r:.300}",
                RuntimeWarning,
                stacklevel=2,
            )
    return apply_with_torch(logits, table, slots)
