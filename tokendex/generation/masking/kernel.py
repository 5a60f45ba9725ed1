"""The Triton kernel that masks a whole batch in one launch."""

from contextlib import nullcontext

import torch
import triton
import triton.language as tl

from tokendex.generation.masks import RESCUE_SCORE

BLOCK = 4096
# The kernel does no arithmetic on floats, but Triton 3.9 warns unless it is told whether to fuse any.
OPTIONS = {"num_warps": 8, "enable_fp_fusion": False}


@triton.jit
def _allowed(mask: tl.tensor, start: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr) -> tl.tensor:
    """The bits of the `BLOCK` columns from `start` on."""
    columns = start + tl.arange(0, BLOCK)
    words = tl.load(mask + (columns >> 5), mask=columns < width, other=0)
    return ((words >> (columns & 31)) & 1) != 0


@triton.jit
def mask_kernel(
    logits: tl.tensor,
    out: tl.tensor,
    table: tl.tensor,
    slots: tl.tensor,
    row_stride: tl.tensor,
    width: tl.tensor,
    table_stride: tl.tensor,
    BANNED: tl.constexpr,
    RESCUE: tl.constexpr,
    WIDE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One program writes one block of one row."""
    row = tl.program_id(0).to(tl.int64)
    start = tl.program_id(1) * BLOCK
    columns = start + tl.arange(0, BLOCK)
    source = logits + row * row_stride
    scores = tl.load(source + columns, mask=columns < width, other=0.0).to(WIDE)
    slot = tl.load(slots + row)
    if slot >= 0:
        mask = table + slot.to(tl.int64) * table_stride
        # Nearly always the lowest allowed token proves that the row has a way on. If it is banned,
        # each program searches the row for itself, which spares every other step a second launch.
        stuck = tl.load(source + tl.load(mask + table_stride - 1)).to(WIDE) <= BANNED
        searched = 0
        while stuck & (searched < width):
            others = searched + tl.arange(0, BLOCK)
            wanted = _allowed(mask, searched, width, BLOCK) & (others < width)
            banned = tl.load(source + others, mask=wanted, other=float("-inf")).to(WIDE) <= BANNED
            stuck = tl.min(banned.to(tl.int32), axis=0) != 0
            searched += BLOCK
        kept = tl.where(stuck, RESCUE, scores)
        scores = tl.where(_allowed(mask, start, width, BLOCK), kept, float("-inf"))
    tl.store(out + row * width + columns, scores.to(out.dtype.element_ty), mask=columns < width)


def constants(dtype: torch.dtype) -> dict[str, object]:
    wide = tl.float64 if dtype == torch.float64 else tl.float32
    return {"BANNED": torch.finfo(dtype).min, "RESCUE": RESCUE_SCORE, "WIDE": wide, "BLOCK": BLOCK}


def apply_with_triton(logits: torch.Tensor, table: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
    if logits.stride(1) != 1:
        logits = logits.contiguous()
    rows, width = logits.shape
    out = logits.new_empty((rows, width))
    # Triton launches on the current device, which need not be the one that holds the logits.
    with torch.cuda.device(logits.device) if logits.is_cuda else nullcontext():
        mask_kernel[rows, triton.cdiv(width, BLOCK)](
            logits,
            out,
            table,
            slots,
            logits.stride(0),
            width,
            table.stride(0),
            **constants(logits.dtype),
            **OPTIONS,
        )
    return out
