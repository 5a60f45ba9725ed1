"""Masks on real vocabularies, against a naive walk of every token."""

import random
import re

import numpy as np
import pytest
import regex

from tests import families
from tests.oracles import BYTES, NaiveIndex, text_tokens, toy, walk
from tokendex import Limits, Vocabulary, compile_index, compile_json_index

STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})%s"'
PATTERNS = {
    "phone": r"\([0-9]{3}\) [0-9]{3}-[0-9]{4}",
    "email": r"[a-z0-9._]{1,24}@[a-z]{1,12}(?:\.[a-z]{2,6}){1,2}",
    "words": r"\w+(?: \w+){0,2}",
    "line": r"[^\n]{3,90}",
    "strings": rf"\[{STRING % '{1,12}'}, ?{STRING % '{0,90}'}, ?{STRING % '*'}\]|ok",
    "lookahead": r"(?=.*[0-9])(?:(?!the)[ -~é😀]){2,20}",
}


def filled(index, state):
    words = np.full(-(-len(index.vocabulary) // 32), -1, np.int32)
    index.fill_bitmask(state, words)
    return np.flatnonzero(words[:, None] >> np.arange(32) & 1).tolist()


def assert_walks_agree(index, naive, rng, checks):
    """Walk at random, and compare whole masks at some of the states met."""
    pairs = {}
    for _ in range(12):
        theirs, ours = index.initial_state, naive.bytes.initial_state
        for _ in range(60):
            pairs[theirs] = ours
            allowed = index.allowed_tokens(theirs)
            assert len(allowed), "a dead end"
            # Low ids are single bytes in most vocabularies, and lead to the rarer states.
            token = int(allowed[int(len(allowed) * rng.random() ** rng.choice([1, 8]))])
            if token in index.vocabulary.eos_token_ids:
                break
            theirs = index.next_state(theirs, token)
            ours = walk(naive.bytes, text_tokens(index.vocabulary)[token], ours)
    for theirs in [index.initial_state, *rng.sample(sorted(pairs), min(checks, len(pairs)))]:
        assert index.allowed_tokens(theirs).tolist() == filled(index, theirs) == naive.allowed(pairs[theirs])


@pytest.mark.slow
@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize("family", ["gpt2", "t5", "sentencepiece", "tekken"])
def test_masks_on_real_vocabularies_agree_with_the_oracle(family, name):
    vocabulary = families.vocabulary(family)
    index, naive = compile_index(PATTERNS[name], vocabulary), NaiveIndex(PATTERNS[name], vocabulary)
    assert_walks_agree(index, naive, random.Random(name), 3 if family == "tekken" else 6)


@pytest.mark.slow
def test_every_state_of_a_schema_agrees_with_the_oracle():
    """Tokens that leave strings, counts near their bounds and open keys, on a real vocabulary's hard part."""
    tokens = list(text_tokens(families.vocabulary("gpt2")).values())
    vocabulary = toy(
        *tokens[:256], *[token for token in tokens if set(b'",]}') & set(token)], *tokens[256::200]
    )
    text = {"type": "string", "maxLength": 12}
    schema = {
        "properties": {"name": text, "names": {"type": "array", "items": text}, "note on the matter": text},
        "additionalProperties": {"type": ["string", "null"]},
        "type": "object",
    }
    index, naive = compile_json_index(schema, vocabulary), NaiveIndex(schema, vocabulary, compile_json_index)
    for theirs, ours in naive.paired_states(index):
        assert index.allowed_tokens(theirs).tolist() == naive.allowed(ours)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("phone", "(41"), ("email", "first.last@exam"), ("line", "x" * 85), ("strings", '["twelve ch')],
)
def test_masks_agree_with_another_library_s_partial_matching(name, prefix):
    vocabulary, compiled = families.vocabulary("gpt2"), regex.compile(PATTERNS[name])
    tokens = {t: data.decode() for t, data in text_tokens(vocabulary).items() if data.isascii()}
    index, id_of = compile_index(PATTERNS[name], vocabulary), {text: t for t, text in tokens.items()}
    allowed = set(index.allowed_tokens(walk(index, [id_of[char] for char in prefix])).tolist())
    assert allowed & set(tokens) == {
        t for t in tokens if compiled.fullmatch(prefix + tokens[t], partial=True)
    }


@pytest.mark.slow
@pytest.mark.parametrize("family", families.FAMILIES)
def test_random_walks_end_in_a_match(family):
    vocabulary, rng = families.vocabulary(family), random.Random(family)
    for pattern in PATTERNS["email"], PATTERNS["line"], PATTERNS["lookahead"]:
        index = compile_index(pattern, vocabulary)
        for _ in range(10):
            state, tokens = index.initial_state, []
            while not tokens or tokens[-1] not in vocabulary.eos_token_ids:
                tokens.append(rng.choice(index.allowed_tokens(state)))
                state = index.next_state(state, tokens[-1])
            assert re.fullmatch(pattern, b"".join(text_tokens(vocabulary)[t] for t in tokens[:-1]).decode())


@pytest.mark.slow
def test_a_walk_that_meets_very_many_states_forgets_some_and_agrees_with_each_token_s_own():
    vocabulary = families.vocabulary("gpt2")
    pattern = "(?:" + "|".join(f".*[{chr(97 + n)}-{chr(99 + n)}].{{3}}{chr(65 + n)}" for n in range(24)) + ")"
    for budget in None, 3:
        index = compile_index(pattern, vocabulary, limits=Limits(max_step_work=10**8))
        matcher, words = index.matcher(budget), np.zeros(1571, np.int32)
        matcher.fill_bitmask(words)
        sample = range(0, len(vocabulary), 23)
        assert [int(words[t >> 5]) >> (t & 31) & 1 for t in sample] == [matcher.validate([t]) for t in sample]


def test_tokens_longer_than_a_length_can_count():
    vocabulary = Vocabulary([b" " * n for n in (1, 254, 255, 256, 1024)] * 300 + [None], 1500)
    index, naive = compile_index(" {0,1100}", vocabulary), NaiveIndex(" {0,1100}", vocabulary)
    for used in 0, 76, 77, 844, 845, 846, 847, 1100:
        expected = naive.allowed(walk(naive.bytes, b" " * used))
        assert index.allowed_tokens(walk(index, [0] * used)).tolist() == expected


def test_a_vocabulary_with_no_text_spells_only_the_empty_text():
    assert compile_index("a*", toy()).allowed_tokens(compile_index("a*", BYTES).initial_state).tolist() == [0]
