import copy
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tokenizers.toys import all_bytes
from tokendex import TokenizerError, Vocabulary
from tokendex.errors import FormatError
from tokendex.tokenizers import vocabulary_to_bytes, with_label

TOKENS = [b"a", None, b"<s>", b"bc", b"", b"</s>", b"\xc3", b"\xa9"]
TOY = Vocabulary(TOKENS, 5, [2])


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.binary(max_size=4), min_size=1, max_size=12), st.data())
def test_special_and_unused_tokens_are_never_text_and_all_survives_storing(tokens, data):
    ids = st.integers(0, len(tokens) - 1)
    eos, special = data.draw(st.lists(ids, min_size=1)), data.draw(st.lists(ids))
    made = Vocabulary(tokens, eos, special)
    for vocabulary in (made, Vocabulary._from_bytes(memoryview(vocabulary_to_bytes(made)))):
        texts = {i: token for i, token in enumerate(tokens) if token and i not in eos + special}
        assert (vocabulary._table.texts(), len(vocabulary)) == (texts, len(tokens))
        assert vocabulary.decode(range(len(tokens))) == b"".join(texts.values()).decode(errors="replace")
        assert all_bytes(vocabulary) == tokens
        assert vocabulary.eos_token_ids == tuple(sorted(set(eos)))
        assert vocabulary == made


def test_decode_joins_bytes_and_leaves_special_tokens_out():
    assert TOY.decode([2, 0, 1, 3, 4, 6, 7, 5]) == "abcé"
    assert TOY.decode(np.array([0, 6])) == "a\ufffd"
    assert TOY.decode(iter([np.int64(3)])) == "bc"
    assert TOY.decode([]) == ""


@pytest.mark.parametrize("ids", [[8], [-1], [0.0], ["a"], [[0]], None])
def test_decode_refuses_what_is_not_an_id(ids):
    with pytest.raises(TokenizerError, match="ids"):
        TOY.decode(ids)


@pytest.mark.parametrize(
    ("other", "changed"),
    [
        (Vocabulary([b"b", *TOKENS[1:]], 5, [2]), {"vocabulary"}),
        (Vocabulary([*TOKENS[:6], b"\xa9", b"\xc3"], 5, [2]), {"vocabulary"}),
        (Vocabulary([*TOKENS[:6], b"\xc3\xa9", b""], 5, [2]), {"vocabulary"}),
        (Vocabulary([b"a", b"", *TOKENS[2:]], 5, [2]), {"vocabulary"}),
        (Vocabulary([*TOKENS[:2], b"<t>", *TOKENS[3:]], 5, [2]), {"vocabulary"}),
        (Vocabulary([*TOKENS, None], 5, [2]), {"vocabulary"}),
        (Vocabulary(TOKENS, 5), {"special tokens"}),
        (Vocabulary(TOKENS, 2, [5]), {"EOS"}),
        (Vocabulary(TOKENS, [2, 5]), {"EOS"}),
    ],
)
def test_any_difference_changes_the_fingerprint_and_its_own_part(other, changed):
    assert other != TOY
    assert {name for name, digest in TOY._digests.items() if digest != other._digests[name]} == changed


def test_ids_are_sets_in_any_form():
    same = Vocabulary(iter(TOKENS), np.array([5, 5]), {np.int32(5), 2})
    assert (same, hash(same), same.eos_token_ids) == (TOY, hash(TOY), (5,))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([b"a", "b"], 0), "Token 1 is 'b'"),
        (({b"a": 0}, 0), "in order"),
        (("openai-community/gpt2", 0), "from_tokenizer"),
        (([], 0), "has 0 ids"),
        ((TOKENS, []), "eos_token_ids is empty"),
        ((TOKENS, None), "eos_token_ids takes token ids"),
        ((TOKENS, True), "eos_token_ids takes token ids"),
        ((TOKENS, "</s>"), "eos_token_ids takes token ids"),
        ((TOKENS, 8), "eos_token_ids holds 8"),
        ((TOKENS, 5, [-1]), "special_token_ids holds -1"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(TokenizerError, match=message):
        Vocabulary(*arguments)


def test_a_vocabulary_is_its_own_tokenizer_and_takes_another_eos():
    assert Vocabulary.from_tokenizer(TOY) is TOY
    assert Vocabulary.from_tokenizer(TOY, [5]) is TOY
    other = Vocabulary.from_tokenizer(TOY, 0)
    assert other == Vocabulary(TOKENS, 0, [2, 5])
    assert other is Vocabulary.from_tokenizer(TOY, 0)
    assert (other.decode([0, 3]), TOY.decode([0, 3])) == ("bc", "abc")


def test_copies_keep_the_content_and_the_label():
    labelled = with_label(TOY, "toy")
    for twin in (pickle.loads(pickle.dumps(labelled)), copy.copy(labelled), copy.deepcopy(labelled)):
        assert (twin, twin._label, all_bytes(twin)) == (TOY, "toy", TOKENS)
    assert vocabulary_to_bytes(labelled) == vocabulary_to_bytes(TOY)


def test_the_stored_format_of_version_1_still_loads():
    stored = (Path(__file__).parents[1] / "fixtures" / "vocabulary-v1.bin").read_bytes()
    assert Vocabulary._from_bytes(stored) == TOY
    assert vocabulary_to_bytes(TOY) == stored


def test_every_cut_and_every_flipped_bit_is_refused():
    good = vocabulary_to_bytes(TOY)
    rng = random.Random(0)
    cut = [good[:size] for size in range(len(good))]
    flipped = [
        good[:at] + bytes([good[at] ^ 1 << bit]) + good[at + 1 :]
        for at in range(len(good))
        for bit in range(8)
    ]
    foreign = [good[:size] + rng.randbytes(200) for size in range(len(good))]
    for data in [*cut, *flipped, *foreign, good + b"\0"]:
        with pytest.raises(FormatError):
            Vocabulary._from_bytes(data)
