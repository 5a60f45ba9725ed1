"""An integer state fits in an int64, and means the same in every copy of its index."""

import json
import pickle
import random
from functools import partial

import pytest

from tests.oracles import BYTES, walk
from tokendex import compile_index, compile_json_index

NOTES = {"type": "array", "items": {"type": "string", "maxLength": 1000}, "maxItems": 100}
TREE = {"type": "object", "properties": {"free": {}, "notes": NOTES, "kid": {"$ref": "#"}}}
EITHER = {"anyOf": [{"type": "object", "properties": {"a": NOTES, key: {"type": "integer"}}} for key in "bc"]}


def start_of(value, cut):
    return json.dumps(value, ensure_ascii=False).encode()[:-cut]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "source", "text"),
    [
        (compile_index, ".{1,300} - .{1,300}", b"a - b - " + b"c" * 100),
        (compile_index, r"(?:\w+ ){3,40}", "déjà vu ".encode() * 9 + b"\xc3"),
        (
            compile_index,
            r"(?:\w+ ?){50}",
            b"the quick brown fox jumps over the lazy dog and keeps on running",
        ),
        (compile_json_index, NOTES, start_of(["a"] * 99 + ["b" * 999], 2)),
        (compile_json_index, TREE, start_of({"free": [{"a": [1.5]}]}, 4)),
        (
            partial(compile_json_index, key_order="schema"),
            TREE,
            start_of({"kid": {"kid": {"notes": ["a", "b" * 200 + "é"]}}}, 6),
        ),
        (compile_json_index, TREE, b'{\n  "kid": {\n    "notes": [],\n    "free": [\n    '),
        (compile_json_index, EITHER, start_of({"a": ["b", "c"], "c": 12}, 1)),
    ],
    ids=range(8),
)
def test_a_copy_finds_a_state_that_it_has_not_met(function, source, text):
    index = function(source, BYTES)
    state, twin = walk(index, text), pickle.loads(pickle.dumps(index))
    assert 0 < state < 2**63
    tokens = index.allowed_tokens(state).tolist()
    assert twin.allowed_tokens(state).tolist() == tokens
    assert twin.next_state(state, tokens[0]) == index.next_state(state, tokens[0])


def test_a_stray_integer_is_no_state():
    index, rng = compile_json_index(NOTES, BYTES), random.Random(0)
    state = walk(index, b'["abc')
    for stray in [state + 1, state - 1, -state, state << 1, 10**4, *(rng.getrandbits(63) for _ in range(40))]:
        with pytest.raises(ValueError, match="no state of this index"):
            index.is_accepting(stray)


def test_a_state_of_another_index_is_no_state():
    state = walk(compile_json_index(NOTES, BYTES), b'["abc')
    with pytest.raises(ValueError, match="no state of this index"):
        compile_index(".{5}", BYTES).is_accepting(state)
