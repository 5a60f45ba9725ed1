import copy
import gc
import pickle
import random
import threading
import weakref

import numpy as np
import pytest
import torch

from tests.engine.support import allowed, bits, row_for
from tests.oracles import BYTE_EOS, BYTES, toy
from tokendex import Matcher, compile_index, compile_json_index, fill_bitmasks

A, B, C = b"abc"


def matcher_after(pattern, text, budget=None):
    matcher = compile_index(pattern, BYTES).matcher(budget)
    assert isinstance(matcher, Matcher) and all(map(matcher.advance, text))
    return matcher


@pytest.mark.parametrize(
    "token", [B, BYTE_EOS, -1, 257, 2**32 + A, 10**30, None, "a", 97.0, np.array([A, A])]
)
def test_a_token_that_is_not_allowed_changes_nothing(token):
    matcher = matcher_after("ab", b"")
    assert matcher.advance(token) is False
    assert matcher.validate([token]) == 0
    assert allowed(matcher, BYTES) == [A]


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor, iter])
def test_validate_counts_the_tokens_that_are_allowed_in_turn(kind):
    matcher = matcher_after("ab+", b"a")
    assert matcher.validate(kind([B, B, A, B])) == 2
    assert matcher.validate(kind([B, BYTE_EOS, BYTE_EOS, B])) == 3
    assert allowed(matcher, BYTES) == [B]


def test_an_eos_finishes_and_can_be_rolled_back():
    matcher = matcher_after("ab*", b"a")
    assert matcher.is_accepting() and not matcher.is_finished()
    assert matcher.advance(BYTE_EOS) and matcher.is_finished() and matcher.is_accepting()
    assert (allowed(matcher, BYTES), matcher.forced_bytes()) == ([BYTE_EOS], b"")
    matcher.rollback(1)
    assert allowed(matcher, BYTES) == [B, BYTE_EOS]
    matcher.rollback(0)
    matcher.rollback(np.int64(1))
    assert not matcher.is_accepting() and matcher.forced_bytes() == b"a"


@pytest.mark.parametrize("budget", [None, 70])
@pytest.mark.parametrize("distinct", [False, True])
def test_any_rollback_of_a_long_generation_returns_to_that_place(budget, distinct):
    schema = {"type": "array", "items": {"type": "string", "maxLength": 9}, "uniqueItems": distinct}
    text, rng = b'["one", "two", "three", "abcdefghi", "", "four", "five", "six", "x"]', random.Random(0)
    matcher, places = compile_json_index(schema, BYTES).matcher(budget), []
    for byte in text:
        places.append((allowed(matcher, BYTES), matcher.was_cut()))
        assert matcher.advance(byte)
    taken = len(text)
    for _ in range(200):
        matcher.rollback(back := rng.randint(1, taken))
        taken -= back
        assert (allowed(matcher, BYTES), matcher.was_cut()) == places[taken]
        assert allowed(pickle.loads(pickle.dumps(matcher)), BYTES) == places[taken][0]
        onward = text[taken : rng.randint(taken + 1, len(text))]
        assert all(map(matcher.advance, onward))
        taken += len(onward)


def test_a_rollback_gives_the_budget_back():
    matcher = matcher_after("a+", b"aa", 3)
    assert allowed(matcher, BYTES) == [BYTE_EOS]
    assert matcher.advance(BYTE_EOS) and matcher.was_cut()
    matcher.rollback(2)
    assert allowed(matcher, BYTES) == [A, BYTE_EOS] and not matcher.was_cut()


@pytest.mark.parametrize("count", [3, -1, 10**30, None, 1.0])
def test_a_rollback_past_the_start_is_an_error_that_changes_nothing(count):
    matcher = matcher_after("abc", b"ab")
    with pytest.raises(ValueError, match=r"has taken 2\. Pass a count from 0 to 2"):
        matcher.rollback(count)
    assert allowed(matcher, BYTES) == [C]


@pytest.mark.parametrize(
    "clone", [Matcher.copy, copy.copy, copy.deepcopy, lambda matcher: pickle.loads(pickle.dumps(matcher))]
)
def test_a_copy_goes_on_by_itself(clone):
    matcher = matcher_after("a[bc]+", b"ab", 4)
    twin = clone(matcher)
    assert twin.advance(C) and allowed(twin, BYTES) == [BYTE_EOS]
    twin.rollback(3)
    assert (allowed(twin, BYTES), allowed(matcher, BYTES)) == ([A], [B, C, BYTE_EOS])


@pytest.mark.parametrize("tokens", [500, 512, 513, 1100])
def test_a_mask_is_written_to_its_row_alone_wherever_that_begins(tokens):
    matcher = compile_index("0", toy(*map(str, range(tokens - 1)))).matcher()
    words = -(-tokens // 32)
    for start in range(1, 18):
        memory = np.full(words + 40, 7, np.int32)
        matcher.fill_bitmask(memory[start : start + words])
        assert memory.tolist() == [7] * start + [1] + [0] * (words - 1) + [7] * (40 - start)


def test_a_matcher_keeps_its_index_and_then_gives_it_back():
    index = compile_index("ab", BYTES)
    matcher, held = index.matcher(), weakref.ref(index)
    del index
    gc.collect()
    assert matcher.advance(A) and held() is not None
    del matcher
    assert held() is None


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.full((3, 9), 7, np.int32),
        lambda: np.full((3, 12), 7, np.dtype("<i4", metadata={})),
        lambda: np.full((12, 3), 7, np.int32).T,
        lambda: np.full((8, 12), 7, np.int32)[::-2],
        lambda: np.frombuffer(bytearray(b"\7" * 145), np.int32, offset=1).reshape(3, 12),
        lambda: torch.full((3, 12), 7, dtype=torch.int32),
    ],
)
def test_a_batch_has_a_row_for_each_matcher(make):
    out, small = make(), compile_index("b", toy("a", "b")).matcher()
    fill_bitmasks(iter([matcher_after("[ab]", b""), None, small]), out)
    rows = np.ascontiguousarray(out)
    assert (bits(rows[0]), bits(rows[2])) == ([A, B], [1])
    assert (rows[1] == -1).all() and (rows[3:] == 7).all()


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros((1, 9), np.int32), r"int32 of shape \(1, 9\). Pass 2 rows of 9 int32"),
        (np.zeros((2, 8), np.int32), "Pass 2 rows of 9 int32"),
        (np.zeros(18, np.int32), "Pass 2 rows"),
        (np.zeros((2, 9), np.float32), "is float32"),
        (np.zeros((2, 9), np.int64), "is int64"),
        (np.zeros((2, 9), ">i4"), "is >i4"),
        (np.zeros((), np.int32), r"of shape \(\)"),
        (np.broadcast_to(np.zeros(9, np.int32), (2, 9)), "read-only"),
        ([[0] * 9] * 2, "A list cannot be filled"),
        (None, "A NoneType cannot be filled"),
        (torch.zeros((2, 9), dtype=torch.int32, device="meta"), "A Tensor cannot be filled"),
    ],
)
def test_a_wrong_batch_is_an_error(out, message):
    with pytest.raises(ValueError, match=message):
        fill_bitmasks([None, matcher_after("a", b"")], out)


@pytest.mark.parametrize("out", [np.zeros(8, np.int32), np.zeros(9), bytes(36), np.zeros(9, "M8[s]"), None])
def test_a_wrong_row_is_an_error(out):
    with pytest.raises(ValueError, match="int32"):
        matcher_after("a", b"").fill_bitmask(out)


def test_what_is_no_matcher_is_named():
    with pytest.raises(TypeError, match="A int is no matcher"):
        fill_bitmasks([2], row_for(BYTES)[None])


def test_a_text_nested_very_deep_needs_no_deep_stack():
    depth, outcome = 100_000, []

    def generate():
        index = compile_json_index({}, BYTES)
        matcher = index.matcher(3 * depth)
        outcome.append(all(map(matcher.advance, b"[" * depth)))
        deepest = matcher.copy()
        outcome.append(ord("]") in allowed(matcher, BYTES) and all(map(matcher.advance, b"]" * depth)))
        outcome.append(matcher.is_accepting())
        matcher.rollback(2 * depth)
        state = index.initial_state
        for _ in range(depth):
            state = index.next_state(state, ord("["))
        del matcher, deepest, index
        outcome.append(True)

    before = threading.stack_size(512 << 10)
    try:
        thread = threading.Thread(target=generate)
        thread.start()
        thread.join()
    finally:
        threading.stack_size(before)
    assert outcome == [True] * 4
