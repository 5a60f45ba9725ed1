"""Vocabularies in which some bytes are no tokens."""

import itertools
import random

import pytest

from tests.engine.support import allowed
from tests.oracles import NaiveIndex, random_pattern, toy, walk
from tokendex import PatternError, compile_index, compile_json_index
from tokendex.index import engine_of

JSON = [*'{}[]",:0123456789abcdefghijklmnopqrstuvwxyz ']
UNIT = {
    "type": "object",
    "properties": {
        "free": {},
        "note": {"type": "string", "maxLength": 50_000},
        "unit": {"enum": ["m²", "metres"]},
    },
    "required": ["free", "note", "unit"],
}


@pytest.mark.parametrize("is_each_a_token", [True, False])
def test_tokens_of_whole_characters_agree_with_the_oracle(is_each_a_token):
    rng, compiled = random.Random(is_each_a_token), 0
    for _ in range(60):
        characters = rng.sample("ab,éè€😀", 4)
        longer = ["".join(rng.choices(characters, k=rng.randint(2, 3))) for _ in range(12)]
        vocabulary = toy(*characters[not is_each_a_token :], *longer)
        pattern = random_pattern(rng, ["a", "é", "[éè]", "[è€]{2,30}", ".", "[^ -~]{3}", "(?:€|b,)"], 2)
        naive = NaiveIndex(pattern, vocabulary)
        if not naive.is_live(naive.bytes.initial_state):
            with pytest.raises(PatternError, match="cannot spell"):
                compile_index(pattern, vocabulary)
            continue
        index, compiled = compile_index(pattern, vocabulary), compiled + 1
        assert engine_of(index).least_tokens(2, search=True) == naive.least_tokens(
            naive.bytes.initial_state
        ), pattern
        for theirs, ours in itertools.islice(naive.paired_states(index), 20):
            assert index.allowed_tokens(theirs).tolist() == naive.allowed(ours), pattern
    assert compiled > 20


@pytest.mark.parametrize("others", [["é", "³"], ["é", b"\xb2\xc2"]], ids=["characters", "parts"])
def test_a_shortest_text_that_cannot_be_spelt_hides_no_other(others):
    vocabulary = toy(*JSON, *others)
    index = compile_json_index({"anyOf": [{"type": "null"}, UNIT]}, vocabulary)
    text = '{"free":[1],"note":"a","unit":"metres"}'
    assert index.matcher().validate([*map(JSON.index, text), len(vocabulary) - 1]) == len(text) + 1


def test_a_long_count_of_characters_that_are_tokens_compiles():
    vocabulary = toy("a", "я", "€")
    matcher = compile_index("[^a]{3000000}", vocabulary).matcher()
    assert allowed(matcher, vocabulary) == [1, 2]


def test_a_long_text_is_forced_whole():
    vocabulary = toy("a", "é", "ab")
    assert compile_index("a{20000}[aé]", vocabulary).matcher().forced_bytes() == b"a" * 20_000


def test_a_node_that_the_tokens_cannot_leave_is_no_state():
    index = compile_index("ab{2}c|d", toy("a", "b", "cc", "d"))
    states = {index.initial_state, walk(index, [3]), walk(index, [3, 4])}
    for number in set(range(12)) - states:
        with pytest.raises(ValueError, match="no state"):
            index.allowed_tokens(number)
