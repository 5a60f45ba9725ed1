"""With a budget the match and its EOS always fit, and a budget is refused only if no match does."""

import json
import random
import re

import pytest

from tests import families
from tests.engine.support import allowed, random_json_vocabulary, random_regex, random_vocabulary
from tests.oracles import BYTES, NaiveIndex, text_tokens, toy
from tokendex import LimitError, PatternError, compile_index, compile_json_index
from tokendex.index import engine_of

NOTE = {"type": "string", "minLength": 2, "maxLength": 40}
SCHEMAS = [
    {},
    {"type": "array", "items": NOTE, "minItems": 2, "maxItems": 30},
    {"type": "object", "properties": {"a": NOTE, "b": {"$ref": "#"}, "c": {}}, "required": ["a", "c"]},
    {
        "anyOf": [
            {"type": "object", "properties": {"a": {"type": "string"}, key: NOTE}, "required": ["a", key]}
            for key in ("ab", "ba", "c")
        ]
    },
]


def generate(index, budget, rng):
    """A random generation that avoids the EOS. Each mask must be what `advance` and `was_cut` go by."""
    vocabulary, tokens, was_cut = index.vocabulary, [], False
    matcher, free = index.matcher(budget), index.matcher()
    while not matcher.is_finished():
        choices, all_choices = allowed(matcher, vocabulary), allowed(free, vocabulary)
        assert choices and set(choices) <= set(all_choices)
        sample = sorted(rng.sample(all_choices, min(len(all_choices), 200)))
        assert [t for t in sample if matcher.validate([t])] == sorted(set(sample) & set(choices))
        was_cut |= choices != all_choices
        tokens.append(rng.choice([t for t in choices if t not in vocabulary.eos_token_ids] or choices))
        assert matcher.advance(tokens[-1]) and free.advance(tokens[-1])
        assert matcher.was_cut() == was_cut
    assert len(tokens) <= budget
    return tokens


@pytest.mark.slow
def test_a_budget_on_a_random_regex_is_refused_exactly_if_no_match_fits():
    rng, tried = random.Random(1), 0
    for _ in range(120):
        vocabulary, pattern = random_vocabulary(rng), random_regex(rng)
        try:
            index, naive = compile_index(pattern, vocabulary), NaiveIndex(pattern, vocabulary)
        except (PatternError, LimitError):
            continue
        least, tried = naive.least_tokens(naive.bytes.initial_state), tried + 1
        if least > 1:
            with pytest.raises(ValueError, match=f"Pass max_new_tokens={least} or more"):
                index.matcher(least - 1)
        for budget in least, least + 1, least + 6:
            tokens = generate(index, budget, rng)
            assert re.fullmatch(pattern, vocabulary.decode(tokens)), pattern
    assert tried > 70


@pytest.mark.parametrize("schema", SCHEMAS, ids=range(len(SCHEMAS)))
@pytest.mark.parametrize("is_whole", [True, False])
def test_a_schema_closes_within_every_budget(schema, is_whole):
    rng = random.Random(3)
    vocabulary = random_json_vocabulary(rng, is_whole=is_whole)
    index = compile_json_index(schema, vocabulary)
    least = engine_of(index).least_tokens(index.initial_state, search=True)
    for budget in [*range(least, least + 12), 60]:
        json.loads(vocabulary.decode(generate(index, budget, rng)))


@pytest.mark.parametrize("family", ["gpt2", "sentencepiece"])
def test_a_real_vocabulary_closes_within_a_budget(family):
    vocabulary, rng = families.vocabulary(family), random.Random(family)
    index = compile_json_index(SCHEMAS[2], vocabulary)
    for spare in 0, 3, 20:
        budget = engine_of(index).least_tokens(index.initial_state, search=True) + spare
        assert json.loads(vocabulary.decode(generate(index, budget, rng))).keys() >= {"a", "c"}


def test_the_shortest_completion_is_tokenised_as_a_whole():
    vocabulary = toy(*'{}":,abx', '{"a":"', '","b":"', '"}', "xx")
    schema = {
        "properties": {key: {"type": "string"} for key in "ab"},
        "required": ["a", "b"],
        "type": "object",
    }
    matcher = compile_json_index(schema, vocabulary, whitespace="").matcher(6)
    assert matcher.validate([8, 11, 11, 11]) == 3
    assert matcher.validate([8, 11, 11, 9, 10, 12]) == 6


def test_a_longer_text_with_fewer_tokens_fits_where_the_shortest_does_not():
    vocabulary = toy(*"abcxyz", "xyzxyz")
    index = compile_index("abc|(?:xyz){2}", vocabulary)
    assert allowed(index.matcher(2), vocabulary) == [6]
    assert [text_tokens(vocabulary)[t] for t in allowed(index.matcher(4), vocabulary)] == [b"a", b"xyzxyz"]


@pytest.mark.parametrize("length", [3000, 300_000])
def test_a_long_shortest_completion_is_tokenised(length):
    vocabulary = toy("a", "a" * 10, "b")
    index = compile_index(f"a{{{length}}}b?", vocabulary)
    matcher = index.matcher(length // 10 + 1)
    assert all(allowed(matcher, vocabulary) == [1] and matcher.advance(1) for _ in range(300))


LONG = {"type": "string", "minLength": 400}
DISTINCT = {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 3}
DUE = {
    "characters": LONG,
    "characters of a pattern": LONG | {"pattern": "^(?:ab|c)*$"},
    "characters before distinct items": {"type": "array", "prefixItems": [LONG, DISTINCT], "minItems": 2},
    "items": {"type": "array", "items": {"enum": ["a", "bc"]}, "minItems": 100},
}


@pytest.mark.parametrize("name", DUE)
def test_a_budget_below_the_bytes_that_are_due_allows_the_tokens_that_fit(name):
    vocabulary, rng = toy(*'[],"abc', "a" * 9, "c" * 7, "abab", '"a","a",', '","', "bca"), random.Random(0)
    index, cut = compile_json_index(DUE[name], vocabulary, whitespace=""), 0
    least = engine_of(index).least_tokens
    for spare in 0, 10, 60, 130:
        state, left = index.initial_state, least(index.initial_state) + spare
        matcher = index.matcher(left)
        assert left < 400
        while not index.is_accepting(state):
            free = index.allowed_tokens(state).tolist()
            fitting = [token for token in free if least(index.next_state(state, token)) < left]
            assert allowed(matcher, vocabulary) == fitting == [t for t in free if matcher.validate([t])]
            token = rng.choice(fitting)
            assert matcher.advance(token)
            state, left, cut = index.next_state(state, token), left - 1, cut + (fitting != free)
    assert cut > 0


def test_the_best_filler_need_not_repeat_one_byte():
    index = compile_index(".{1500,2000}", families.vocabulary("gpt2"))
    assert (
        engine_of(index).least_tokens(index.initial_state)
        > engine_of(index).least_tokens(index.initial_state, search=True)
        == 24
    )


def test_an_ample_budget_cuts_nothing():
    index = compile_json_index({"type": "array"}, BYTES)
    for budget in 20, 2**31, 10**30:
        matcher = index.matcher(budget)
        assert all(map(matcher.advance, [*b'[["a"],1]', 256]))
        assert not matcher.was_cut()


@pytest.mark.parametrize("budget", [0, -1, 2.0, "9", True])
def test_a_budget_is_a_positive_integer(budget):
    with pytest.raises(ValueError, match="max_new_tokens must be a whole number"):
        compile_index("a", BYTES).matcher(budget)
