import copy
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from tests.oracles import BYTES, toy, walk
from tokendex import Vocabulary, compile_index
from tokendex.index import compile_source, regex_source

# 0 and 1 end a text; 2 is special, though it reads like text; 3 is unused; 4 is empty; 5 and 6 are twins.
TOY = Vocabulary([b"</s>", b"a", b"a", None, b"", b"a", b"a", b"b", b"ab", b"\xc3", b"\xa9"], [0, 1], [2])


def bits(words):
    return [t for t in range(32 * len(words)) if int(words[t >> 5]) >> (t & 31) & 1]


def test_only_text_tokens_are_text_and_twins_are_both_allowed():
    index = compile_index("a+b?", TOY)
    assert index.allowed_tokens(index.initial_state).tolist() == [5, 6, 8]
    assert [t for t in range(-20, 20) if index.next_state(index.initial_state, t) is not None] == [5, 6, 8]


def test_every_eos_is_allowed_in_accepting_states_and_then_nothing_else():
    index = compile_index("a+b?", TOY)
    state = walk(index, [5])
    assert index.is_accepting(state)
    assert index.allowed_tokens(state).tolist() == [0, 1, 5, 6, 7, 8]
    for tokens in [0], [1], [1, 0, 1]:
        ended = walk(index, tokens, state)
        assert index.is_accepting(ended)
        assert index.allowed_tokens(ended).tolist() == [0, 1]
        assert index.next_state(ended, 5) is None
        assert index.forced_bytes(ended) == b""


def test_a_token_that_leads_where_the_vocabulary_cannot_go_on_is_forbidden():
    index = compile_index("ax|abc", toy("a", "ab", "c"))
    assert index.allowed_tokens(index.initial_state).tolist() == [1]
    assert index.next_state(index.initial_state, 0) is None


def test_eos_can_be_chosen_at_compile_time():
    index = compile_index("a", TOY, eos_token_ids=7)
    assert index.allowed_tokens(walk(index, [5])).tolist() == [7]


@pytest.mark.parametrize(
    ("pattern", "prefix", "forced"),
    [
        ('\\{"name": "[a-z]+', b"{", b'"name": "'),
        ("yes|no", b"", b""),
        ("yes|no", b"y", b"es"),
        ("ab(?:cd)?", b"", b"ab"),
        ("x[éè]", b"", b"x\xc3"),
    ],
)
def test_forced_bytes_stop_at_the_first_choice(pattern, prefix, forced):
    index = compile_index(pattern, BYTES)
    assert index.forced_bytes(walk(index, prefix)) == forced


def test_forced_bytes_pass_a_choice_that_the_vocabulary_lacks():
    index = compile_index("a(?:bcd|x)e?", toy("a", "ab", "bc", "cd", "d", "e"))
    assert index.forced_bytes(index.initial_state) == b"abcd"


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.full(9, -1, np.int32),
        lambda: np.full(40, -1, np.int32),
        lambda: np.full((9, 3), -1, np.int32)[:, 1],
        lambda: torch.full((2, 12), -1, dtype=torch.int32)[1],
    ],
)
@pytest.mark.parametrize(
    ("pattern", "tokens"),
    [
        (r"[\x00\x1f\x20é]*", [0, 31, 32, 0xC3, 256]),
        ("[?!]", [33, 63]),
        ("", [256]),
        ("(?s).?", [*range(128), *range(0xC2, 0xF5), 256]),
    ],
)
def test_a_bitmask_has_the_allowed_tokens_and_no_other_bit(make, pattern, tokens):
    index, reused = compile_index(pattern, BYTES), make()
    for out in reused, make(), reused, reused:
        out[...] = -1
        index.fill_bitmask(index.initial_state, out)
        assert bits(out) == tokens


def test_an_eos_can_share_a_byte_of_the_mask_with_text():
    index, out = compile_index("a+b?", TOY), np.full(1, -1, np.int32)
    index.fill_bitmask(walk(index, [5]), out)
    assert bits(out) == [0, 1, 5, 6, 7, 8]


def test_a_filled_row_does_not_keep_its_batch_alive():
    index, batch = compile_index("a", BYTES), np.zeros((4, 9), np.int32)
    index.fill_bitmask(index.initial_state, batch[1])
    reference = weakref.ref(batch)
    del batch
    assert reference() is None


@pytest.mark.parametrize("pattern", ["a", "(?s)."])
def test_a_read_only_bitmask_is_an_error(pattern):
    index = compile_index(pattern, BYTES)
    with pytest.raises(ValueError, match="read-only"):
        index.fill_bitmask(index.initial_state, np.frombuffer(bytes(36), np.int32))


@pytest.mark.parametrize(
    "out", [np.zeros(8, np.int32), np.zeros(9), np.zeros((9, 9), np.int32), [0] * 9, None]
)
def test_a_wrong_bitmask_is_an_error(out):
    index = compile_index("a", BYTES)
    with pytest.raises(ValueError, match="int32"):
        index.fill_bitmask(index.initial_state, out)


@pytest.mark.parametrize("state", [None, 0, -1, -2, 10**6, "2"])
def test_what_is_no_state_is_an_error(state):
    index, out = compile_index("a*", BYTES), np.zeros(9, np.int32)
    index.fill_bitmask(walk(index, b"a"), out)
    for method, *arguments in [
        (index.allowed_tokens,),
        (index.is_accepting,),
        (index.forced_bytes,),
        (index.fill_bitmask, out),
        (index.next_state, ord("a")),
    ]:
        with pytest.raises(ValueError, match="no state of this index"):
            method(state, *arguments)


@pytest.mark.parametrize("kind", [np.int64, np.uint8, np.array, torch.tensor])
def test_token_ids_can_be_any_kind_of_integer(kind):
    index = compile_index("a", TOY)
    state = index.next_state(index.initial_state, kind(5))
    assert type(state) is int
    assert index.next_state(state, kind(1)) == index.next_state(state, 0) is not None


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_a_state_in_an_array_counts_by_its_value(kind):
    index, out = compile_index("ab[cd]", BYTES), np.zeros(9, np.int32)
    state = kind(index.initial_state)
    for token, allowed in zip(b"abc", [[97], [98], [99, 100]], strict=True):
        index.fill_bitmask(state, out)
        assert bits(out) == [t for t in b"abcd" if index.next_state(state, t)] == allowed
        state[...] = index.next_state(state, token)


def test_threads_fill_their_own_bitmasks():
    index = compile_index("abcdefgh", BYTES)

    def agrees(count):
        state, out = walk(index, b"abcdefgh"[:count]), np.zeros(9, np.int32)
        for _ in range(3000):
            out[:] = 0
            index.fill_bitmask(state, out)
            if out[3] != 2 << count:
                return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(agrees, range(8)))


def test_an_index_is_immutable_and_survives_copies():
    index = compile_index("[ab]+é", TOY)
    index.allowed_tokens(index.initial_state)[:] = 0
    with pytest.raises(AttributeError):
        index.initial_state = 3
    for twin in index, copy.deepcopy(index), pickle.loads(pickle.dumps(index)):
        assert twin.allowed_tokens(walk(twin, [8])).tolist() == [5, 6, 7, 8, 9]
        assert twin.to_bytes() == index.to_bytes()


@pytest.mark.parametrize("pattern", ["ab", "^ab$", r"(?i)\Aa(?<=a)b"])
def test_a_leading_space_stands_before_the_pattern_s_own_start(pattern):
    index = compile_source(regex_source(pattern, leading_space=True), BYTES)
    ends = [walk(index, [*text, 256]) is not None for text in (b"ab", b" ab", b"  ab", b"ab ")]
    assert ends == [True, True, False, False]


@pytest.mark.parametrize(
    ("pattern", "uses"),
    [
        ("[a-z]+\\.", False),
        (r"\w", True),
        (r"[\D]", True),
        (r"a\b", True),
        ("(?i)a", True),
        ("(?si:a)", True),
    ],
)
def test_only_a_pattern_that_may_use_unicode_tables_depends_on_their_version(pattern, uses):
    assert bool(regex_source(pattern).unicode_version) == uses
