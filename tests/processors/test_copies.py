"""A processor that is copied in mid-generation goes on from the same place."""

import copy
import json
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

from tests.processors.toys import EOS, MARK, ONE, TOY, A, B, allowed
from tokendex import Vocabulary, compile_index
from tokendex.processors import JSONLogitsProcessor, RegexLogitsProcessor

BYTES = Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>", b"]]", b'"]'], 256)
NESTED = {"anyOf": [{"type": "string", "maxLength": 5000}, {"type": "array", "items": {"$ref": "#"}}]}


def choices(processor, ids):
    return np.flatnonzero(np.isfinite(processor(ids, np.zeros(len(BYTES), np.float32)))).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("marker", [None, "<t>"])
@pytest.mark.parametrize("budget", [None, 800])
def test_a_copy_goes_on_deep_in_a_stack_and_a_count(duplicate, marker, budget):
    """No search from the start would find this state again."""
    original = JSONLogitsProcessor(NESTED, BYTES, whitespace="", max_new_tokens=budget, start_after=marker)
    ids = [0]
    for byte in (marker or "").encode() + b"[" * 300 + b'"' + b"a" * 300:
        assert byte in choices(original, ids)
        ids.append(byte)
    twin, rng = duplicate(duplicate(original)), random.Random(0)
    assert choices(twin, ids[:450]) == choices(original, ids[:450])  # As after drafts that were rejected.
    while ids[-1] != 256 and len(ids) <= 800:
        expected = choices(original, ids)
        assert choices(twin, ids) == expected
        ids.append(rng.choice(expected))
    if budget:
        assert ids[-1] == 256
        assert isinstance(json.loads(BYTES.decode(ids[1:]).removeprefix(marker or "")), list)


def test_a_pickle_grows_in_step_with_the_output():
    def size(length):
        processor = RegexLogitsProcessor("a*", TOY)
        for count in range(length):
            allowed(processor, [B] + [A] * count)
        return len(pickle.dumps(processor))

    assert size(2000) < 12 * size(200)


def test_a_copy_goes_on_when_the_start_of_a_long_output_is_forgotten(monkeypatch):
    monkeypatch.setattr("tokendex.processors.rows._REMEMBERED", 8)
    processor = RegexLogitsProcessor("a{3000}1", TOY)
    for count in range(3000):
        allowed(processor, [B] + [A] * count)
    assert allowed(pickle.loads(pickle.dumps(processor)), [B] + [A] * 3000) == {ONE}


@pytest.fixture
def released():
    """Processors that release 0.1 pickled. Each had masked every start of the sequence beside it."""
    return pickle.loads(Path(__file__).with_name("released.pickle").read_bytes())


@pytest.mark.parametrize(
    ("name", "rest", "masks"),
    [
        # "a{3}1" after [B, A, A]
        ("plain", [A, ONE, EOS], [{ONE}, {EOS}, {EOS}]),
        # "a*1" in 5 tokens after [B, A]
        ("budget", [A, A, ONE], [{A, ONE}, {ONE}, {EOS}]),
        # "a*1" in 5 tokens with the marker "<t>", after [B, A] and after [B, MARK, A]
        ("before the marker", [MARK, A, ONE], [{A, ONE}, {ONE}, {EOS}]),
        ("after the marker", [A, ONE], [{ONE}, {EOS}]),
        # "1" after [B, ONE, EOS]
        ("finished", [EOS, A], [{EOS}, {EOS}]),
    ],
)
def test_a_processor_that_the_first_release_pickled_goes_on(released, name, rest, masks):
    processor, ids = released[name]
    assert [allowed(processor, ids + rest[: count + 1]) for count in range(len(rest))] == masks


def test_a_schema_processor_that_the_first_release_pickled_closes_within_its_budget(released):
    processor, ids = released["schema"]  # An array of strings, in 12 tokens, after '["ab'.
    while ids[-1] != 256:
        allowed_ids = choices(processor, ids)
        ids.append(ord("~") if ord("~") in allowed_ids else max(allowed_ids))
        processor = pickle.loads(pickle.dumps(processor))
    assert (json.loads(BYTES.decode(ids[1:])), len(ids[1:])) == (["ab~~~~~~"], 12)


@pytest.mark.parametrize(
    ("name", "rest", "masks"),
    [
        ("plain", [A, ONE], [{A, ONE}, {EOS}]),  # after [B] and seven of A
        ("budget", [A, A], [{A, ONE}, {ONE}]),  # in 5 tokens, after [B, A]
        ("thought", [MARK, A, A], [{A, ONE}, {A, ONE}, {ONE}]),  # in 6 with the marker "<t>", after [B, A]
        ("answer", [A, ONE], [{ONE}, {EOS}]),  # the same, after [B, MARK, A, A]
        ("forbidden", [EOS], [{EOS}]),  # after [B, A, B]
    ],
)
def test_a_processor_that_the_second_release_pickled_goes_on(name, rest, masks):
    """The file leaves out the index, that of "a*1"."""
    index = compile_index("a*1", TOY)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name):
            return index

    with Path(__file__).with_name("released-0.2.pickle").open("rb") as file:
        processor, ids = Unpickler(file).load()[name]
    for each in processor, pickle.loads(pickle.dumps(processor)):
        assert [allowed(each, ids + rest[: count + 1]) for count in range(len(rest))] == masks
