"""Masking on the CPU, against a loop over the columns."""

import numpy as np
import pytest
import torch

from tests.generation.masking_cases import DTYPES, batch
from tests.processors.toys import AB, TOKENS, TOY, A
from tokendex import _core
from tokendex.generation.masking import masked
from tokendex.generation.masks import RESCUE_SCORE, from_flags
from tokendex.processors import RegexLogitsProcessor


def read_only(scores):
    scores.flags.writeable = False
    return scores


LAYOUTS = {
    "contiguous": lambda scores: scores,
    "by column": np.asfortranarray,
    "reversed": lambda scores: scores[::-1, ::-1].copy()[::-1, ::-1],
    "spaced": lambda scores: scores.repeat(2, axis=1)[:, ::2],
    "misaligned": lambda s: np.ndarray(s.shape, s.dtype, bytearray(b"\0" + s.tobytes()), offset=1),
    "swapped": lambda scores: scores.astype(scores.dtype.newbyteorder()),
    "read-only": read_only,
}


def naive(scores, flags):
    out = scores.copy()
    for row, allowed in zip(out, flags, strict=True):
        if allowed is not None:
            columns = [column for column in range(min(len(row), len(allowed))) if allowed[column]]
            if all(row[column] <= np.finfo(row.dtype).min for column in columns):
                row[columns] = RESCUE_SCORE
            row[[column for column in range(len(row)) if column not in columns]] = -np.inf
    return out


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.longdouble])
def test_every_type_and_layout_gives_what_a_loop_gives(dtype, layout, overwrite):
    rng, lowest = np.random.default_rng(0), np.finfo(dtype).min
    palettes = np.array([[1.5, -2, np.nan, np.inf], [-np.inf, lowest, -np.inf, lowest]], dtype)
    for size, width in [(1, 1), (31, 31), (32, 32), (33, 64), (64, 33), (200, 200), (130, 250), (5, 0)]:
        flags = [None, *(rng.random(size) < share for share in (0, 0.02, 0.5, 0.995, 1))] * 3
        rows = [palettes[0], palettes[1], palettes.ravel()]
        scores = np.concatenate([rng.choice(values, (6, width)) for values in rows])
        given = LAYOUTS[layout](scores.copy())
        out = masked(given, [None if row is None else from_flags(row) for row in flags], overwrite)
        np.testing.assert_array_equal(out, naive(scores, flags))
        assert out.dtype == given.dtype
        if overwrite and layout == "contiguous":
            assert out is given
        elif not (overwrite and out is given):
            np.testing.assert_array_equal(given, scores)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_tensor_is_overwritten_on_request(dtype):
    logits, masks, expected = batch(4999, 5120, dtype)
    assert masked(logits, masks, overwrite=True) is logits
    torch.testing.assert_close(logits, expected, rtol=0, atol=0, equal_nan=True)


def test_scores_of_one_byte():
    logits = torch.tensor([[1.0, 2, 3], [-torch.inf, 2, -torch.inf]]).to(torch.float8_e5m2)
    out = masked(logits, [from_flags(np.array([True, False, True]))] * 2)
    assert out.dtype == logits.dtype
    assert out.tolist() == [[1, -torch.inf, 3], [-96, -torch.inf, -96]]  # The nearest to RESCUE_SCORE.


def test_a_batch_so_large_that_the_gil_is_released():
    flags = np.arange(1 << 17) % 3 == 0
    out = masked(np.ones((9, 1 << 17), np.float32), [from_flags(flags)] * 9)
    assert (out == np.where(flags, 1, -np.inf)).all()


@pytest.mark.parametrize("zeros", [np.zeros, torch.zeros])
@pytest.mark.parametrize("rows", [(), (2,)])
def test_only_in_place_changes_the_callers_scores(zeros, rows):
    processor, ids = RegexLogitsProcessor("ab", TOY), np.full((*rows, 1), A)
    scores, expected = zeros((*rows, len(TOKENS))), np.full((*rows, len(TOKENS)), -np.inf)
    expected[..., [A, AB]] = 0
    assert processor(ids, scores).tolist() == expected.tolist()
    assert not scores.any()
    assert processor.in_place(ids, scores).tolist() == scores.tolist() == expected.tolist()


def test_in_place_leaves_alone_what_rows_share_and_what_gradients_need():
    processor = RegexLogitsProcessor(["a", "b"], TOY)
    for scores in torch.zeros(len(TOKENS)).expand(2, -1), torch.zeros(2, len(TOKENS), requires_grad=True):
        assert processor.in_place([[A], [A]], scores).argmax(dim=1).tolist() == [1, 2]
        assert not scores.any()


@pytest.mark.parametrize(
    "wrong",
    [
        {"scores": np.zeros(8, np.float32)},
        {"scores": np.zeros((2, 8), np.float32)[:, ::2]},
        {"scores": LAYOUTS["misaligned"](np.zeros((2, 4), np.float32))},
        {"scores": np.zeros((2, 1), "V3"), "out": bytearray(6)},
        {"scores": None},
        {"out": np.zeros((2, 3), np.float32)},
        {"out": bytes(32)},
        {"masks": (None,)},
        {"masks": (None, "text")},
        {"special_scores": bytes(8)},
    ],
    ids=lambda wrong: next(iter(wrong)),
)
def test_the_core_refuses_arguments_that_do_not_fit(wrong):
    scores, out = np.ones((2, 2, 4), np.float32)
    right = {"scores": scores, "out": out, "masks": (None, b"\1\0\0\0"), "special_scores": bytes(12)}
    _core.mask_scores(**right)
    assert out.tolist() == [[1, 1, 1, 1], [1, 0, 0, 0]]
    with pytest.raises((ValueError, TypeError, BufferError)):
        _core.mask_scores(**right | wrong)
