"""One batch that holds every kind of row, and what masking it must give."""

import numpy as np
import torch

from tokendex.generation.masks import RESCUE_SCORE, from_flags

DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.float64]
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def batch(size, width, dtype):
    """Logits of `width` columns, masks over `size` tokens, and the expected result."""
    rng = np.random.default_rng(size + width)
    shares = [0.001, 0.5, 0.999]
    kinds = ["plain", "first banned", "all but the last banned", "banned", "lowest", "garbage forbidden"]
    kinds += ["garbage allowed"]
    logits = torch.tensor(rng.normal(size=(len(shares) * len(kinds) + 2, width))).to(dtype)
    expected, masks = [], []
    for row, (share, kind) in zip(logits, [(s, k) for s in shares for k in kinds], strict=False):
        flags = rng.random(size) < share
        flags[[3, min(size, width) - 1]] = True
        ids = [token for token in np.flatnonzero(flags).tolist() if token < width]
        if kind == "garbage forbidden":
            others = sorted(set(range(width)) - set(ids))
            row[others[::2]], row[others[1::2]] = torch.nan, torch.inf
        elif kind == "garbage allowed":
            row[ids[::2]], row[ids[1::2]] = torch.nan, torch.inf
        elif kind != "plain":
            banned = {"first banned": ids[:1], "all but the last banned": ids[:-1]}.get(kind, ids)
            row[banned] = torch.finfo(dtype).min if kind == "lowest" else -torch.inf
        right = torch.full_like(row, -torch.inf)
        right[ids] = RESCUE_SCORE if kind in ("banned", "lowest") else row[ids]
        expected.append(right)
        masks.append(from_flags(flags))
    logits[-1] = -torch.inf  # a free row is never rescued
    logits[-2, 0] = torch.finfo(dtype).min
    return logits, [*masks, None, None], torch.stack([*expected, *logits[-2:]])


def check(apply, size, width, dtype, device="cpu"):
    logits, masks, expected = batch(size, width, dtype)
    logits, expected = logits.to(device), expected.to(device)
    before = logits.clone()
    torch.testing.assert_close(apply(logits, masks), expected, rtol=0, atol=0, equal_nan=True)
    torch.testing.assert_close(logits, before, rtol=0, atol=0, equal_nan=True)
    spaced = torch.stack([logits, logits], dim=1)[:, 1]  # as assisted decoding slices them
    torch.testing.assert_close(apply(spaced, masks), expected, rtol=0, atol=0, equal_nan=True)
    torch.testing.assert_close(
        apply(logits.T.contiguous().T, masks), expected, rtol=0, atol=0, equal_nan=True
    )
