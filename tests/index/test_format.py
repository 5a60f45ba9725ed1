import json
import os
import pickle
import random
import subprocess
import sys
from contextlib import suppress
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from xxhash import xxh3_128_digest

from tests import families
from tests.oracles import BYTES, NaiveIndex, accepts, toy
from tokendex import Index, LimitError, TokendexError, Vocabulary, compile_index, compile_json_index

# Enough tokens for the fixture of version 1 to hold every part of its format.
FIXTURE_VOCABULARY = toy(
    *[bytes([byte]) for byte in range(256)],
    *[f"{number * 37:x}{'é' * (number % 3)}" + '"' * (number % 50 == 0) for number in range(900)],
)
FIXTURE_PATTERN = '"[0-9a-cé]{1,8}"|x.*'


def stored(version):
    return (Path(__file__).parents[1] / "fixtures" / f"index-v{version}.bin").read_bytes()


@pytest.mark.parametrize("version", [1, 2])
def test_an_index_of_each_format_still_opens(version):
    data = stored(version)
    index = Index.from_bytes(data, FIXTURE_VOCABULARY)
    assert data[4] == version
    naive = NaiveIndex(FIXTURE_PATTERN, FIXTURE_VOCABULARY)
    for each in index, Index.from_bytes(index.to_bytes(), FIXTURE_VOCABULARY):
        for theirs, ours in naive.paired_states(each):
            assert each.allowed_tokens(theirs).tolist() == naive.allowed(ours)


@pytest.mark.parametrize(("name", "orders"), [("2-keys", "abc acb bac bca cab cba"), (3, "abc acb cab")])
def test_the_order_of_keys_in_each_format_still_holds(name, orders):
    """Of the integers a, b and c, the first two are required. Version 2 was compiled for any order."""
    index = Index.from_bytes(stored(name), FIXTURE_VOCABULARY)
    texts = {"".join(keys): json.dumps(dict.fromkeys(keys, 1)).encode() for keys in permutations("abc")}
    matcher = index.matcher()
    assert [
        keys for keys, text in texts.items() if matcher.validate(list(text)) == len(text)
    ] == orders.split()


def test_a_loaded_index_is_the_compiled_one():
    vocabulary = families.vocabulary("gpt2")
    index = compile_json_index({"type": "string", "maxLength": 10**9}, vocabulary, max_length=50)
    buffer = bytearray(index.to_bytes())
    loaded = Index.from_bytes(buffer, families.tokenizer("gpt2"))
    buffer[:] = bytes(len(buffer))
    assert loaded.notes == index.notes != []
    assert loaded.to_bytes() == index.to_bytes()
    state, rng = index.initial_state, random.Random(0)
    for _ in range(150):
        allowed = index.allowed_tokens(state)
        assert np.array_equal(loaded.allowed_tokens(state), allowed)
        token = rng.choice(allowed)
        assert loaded.next_state(state, token) == index.next_state(state, token)
        state = index.next_state(state, token)


@pytest.mark.parametrize("offset", range(4))
def test_an_index_loads_from_any_place_in_a_buffer(offset):
    data = bytes(offset) + compile_index("[ab]{5000}", BYTES).to_bytes()
    assert accepts(Index.from_bytes(memoryview(data)[offset:], BYTES), "ab" * 2500)


def test_every_process_writes_the_same_bytes():
    patterns = [r"(?i)\w+(?: \w+){0,3}", "(?=.*[0-9])(?:cat|dog|[0-9é]){2,20}", FIXTURE_PATTERN]
    script = (
        "import sys; from tests.index.test_format import *\n"
        "for pattern in sys.argv[1:]: print(compile_index(pattern, FIXTURE_VOCABULARY).to_bytes().hex())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    output = subprocess.check_output(
        [sys.executable, "-c", script, *patterns[::-1]], env=environment, text=True
    )
    assert output.split()[::-1] == [compile_index(p, FIXTURE_VOCABULARY).to_bytes().hex() for p in patterns]


def test_truncated_extended_or_altered_data_is_refused():
    data, rng = compile_index("[a-c]+é|x", BYTES).to_bytes(), random.Random(0)
    damaged = [data[:length] for length in range(len(data))] + [data + b"\0", data * 2]
    damaged += [
        data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]
        for at in range(len(data))
        for bit in range(8)
    ]
    damaged += [rng.randbytes(rng.randrange(400)) for _ in range(200)]
    damaged += [data[:48] + rng.randbytes(len(data) - 48), pickle.dumps(data), b"{}"]
    for bad in damaged:
        with pytest.raises(TokendexError):
            Index.from_bytes(bad, BYTES)


@pytest.mark.parametrize("data", [None, "TDXI", 7])
def test_what_is_not_bytes_is_refused(data):
    with pytest.raises(TokendexError, match="to_bytes"):
        Index.from_bytes(data, BYTES)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_altered_data_with_a_fresh_checksum_is_refused_or_can_be_walked(version):
    data, rng, refused = stored(version), random.Random(0), 0
    out = np.zeros(-(-len(FIXTURE_VOCABULARY) // 32), np.int32)
    for _ in range(3000):
        body = bytearray(data[24:])
        body[rng.randrange(32, rng.choice([90, len(body)]))] = rng.choice([0, 1, 2, 255, rng.randrange(256)])
        try:
            checksum = xxh3_128_digest(body, seed=0 if version < 3 else version)
            index = Index.from_bytes(data[:8] + checksum + body, FIXTURE_VOCABULARY)
        except TokendexError:
            refused += 1
            continue
        state = index.initial_state
        with suppress(LimitError):  # A forged call may never end.
            for _ in range(6):
                index.fill_bitmask(state, out)
                allowed = index.allowed_tokens(state)
                state = (index.next_state(state, rng.choice(allowed)) if len(allowed) else None) or state
    assert 1000 < refused < 2900


def test_a_later_format_is_refused_by_its_version():
    data = compile_index("a", BYTES).to_bytes()
    with pytest.raises(TokendexError, match=r"has format 4.*Upgrade"):
        Index.from_bytes(data[:4] + b"\4" + data[5:], BYTES)


@pytest.mark.parametrize(
    "other",
    [toy("a", "c"), toy("b", "a"), toy("a", "b", "c"), Vocabulary([b"a", b"b", b"<eos>"], 2, [1])],
)
def test_another_vocabulary_is_refused(other):
    with pytest.raises(TokendexError, match="another vocabulary"):
        Index.from_bytes(compile_index("a", toy("a", "b")).to_bytes(), other)
