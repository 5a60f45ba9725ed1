"""Masks against a naive walk of every token."""

import itertools
import random
import re

import numpy as np
import pytest
import regex

from tests import families
from tests.oracles import BYTES, NaiveIndex, random_pattern, text_tokens, toy, walk
from tokendex import PatternError, Vocabulary, compile_index, compile_json_index
from tokendex.index import (
    classify,
    distances,
    effect_walk,
    lookalikes,
    machine,
    mask_builder,
    masks,
    sparse_walk,
)

STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})%s"'
PATTERNS = {
    "phone": r"\([0-9]{3}\) [0-9]{3}-[0-9]{4}",
    "email": r"[a-z0-9._]{1,24}@[a-z]{1,12}(?:\.[a-z]{2,6}){1,2}",
    "words": r"\w+(?: \w+){0,2}",
    "line": r"[^\n]{3,90}",
    "strings": rf"\[{STRING % '{1,12}'}, ?{STRING % '{0,90}'}, ?{STRING % '*'}\]|ok",
    "lookahead": r"(?=.*[0-9])(?:(?!the)[ -~é😀]){2,20}",
}


@pytest.fixture(params=["as tuned", "every shortcut", "no shortcut"])
def paths(request, monkeypatch):
    """The thresholds between methods only ever change speed. Move them, so small cases take every method."""
    if request.param == "every shortcut":
        monkeypatch.setattr(lookalikes, "_LEAST_WIDE", 0)
        monkeypatch.setattr(lookalikes, "_LEAST_INSIDE", 0)
        monkeypatch.setattr(classify, "_LEAST_TWINNED", 1)
        monkeypatch.setattr(classify, "_WIDE", 1)
        monkeypatch.setattr(distances, "_MANY_ALIKE", 4)
        monkeypatch.setattr(distances, "_BATCH", 5)
        monkeypatch.setattr(sparse_walk, "_BATCH", 3)
        monkeypatch.setattr(sparse_walk, "_WIDE", 6)
        monkeypatch.setattr(sparse_walk, "_WORTH_EFFECTS", 0)
        monkeypatch.setattr(effect_walk, "_MOST_MEMBERS", 5)
        monkeypatch.setattr(mask_builder, "_COST_OF_CUT", 0)
        monkeypatch.setattr(mask_builder, "_FEW_MASKS", 0)
    elif request.param == "no shortcut":
        monkeypatch.setattr(machine, "_MOST_CELLS", 0)
        monkeypatch.setattr(effect_walk, "_FEW_NODES", 0)
        monkeypatch.setattr(effect_walk, "_FEW_KEYS", 0)
        monkeypatch.setattr(masks, "_FEW_PLACES", -1)
        monkeypatch.setattr(masks, "_LONG_PATCH", 0)
        monkeypatch.setattr(sparse_walk, "_WIDE", 0)
        monkeypatch.setattr(sparse_walk, "_WORTH_EFFECTS", -1)


def random_vocabulary(rng):
    """Some have gaps, twins, empty tokens and pieces of a character."""
    pieces = [b"a", b",", b"b", b'"', b"\xc3", b"\xa9", b"\xe2", "é".encode()]
    tokens = [b"".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(rng.choice([6, 30, 300]))]
    return toy(*tokens, *pieces * (rng.random() < 0.5))


def completions(naive, state, most):
    """The beginnings, `most` bytes long, of all completions."""
    tokens, found = text_tokens(naive.vocabulary), set()
    pending = {(state, b"")}
    while pending:
        state, data = pending.pop()
        if len(data) >= most or naive.bytes.is_accepting(state):
            found.add(data[:most])
        else:
            pending |= {
                (end, data + tokens[t]) for t, end in naive.moves(state).items() if naive.is_live(end)
            }
    return list(found)


def filled(index, state):
    words = np.full(-(-len(index.vocabulary) // 32), -1, np.int32)
    index.fill_bitmask(state, words)
    return np.flatnonzero(words[:, None] >> np.arange(32) & 1).tolist()


def common_start(texts):
    columns = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return bytes(column[0] for column in columns)


def test_every_state_of_small_indexes_agrees_with_the_oracle(paths):
    rng = random.Random(0)
    for _ in range(100):
        vocabulary = random_vocabulary(rng)
        pattern = random_pattern(rng, ["a", ",", '"', "é", '[^"]', "[ab]{0,9}", '"[^"]*"', "."], 2)
        naive = NaiveIndex(pattern, vocabulary)
        if not naive.is_live(naive.bytes.initial_state):
            with pytest.raises(PatternError, match="cannot spell"):
                compile_index(pattern, vocabulary)
            continue
        index = compile_index(pattern, vocabulary)
        for theirs, ours in itertools.islice(naive.paired_states(index), 60):
            allowed = naive.allowed(ours)
            assert index.allowed_tokens(theirs).tolist() == filled(index, theirs) == allowed, pattern
            assert [t for t in range(len(vocabulary)) if index.next_state(theirs, t) is not None] == allowed
            assert index.forced_bytes(theirs)[:2] == common_start(completions(naive, ours, 2)), pattern


def test_deadlines_forbid_exactly_the_tokens_that_cannot_finish_in_time(paths):
    rng = random.Random(1)
    for _ in range(40):
        vocabulary = random_vocabulary(rng)
        pattern = random_pattern(rng, ["a", "b", "é", "[ab]{3,9}", '"[^"]*"'], 2)
        naive = NaiveIndex(pattern, vocabulary)
        if not naive.is_live(naive.bytes.initial_state):
            continue
        index = compile_index(pattern, vocabulary)
        for theirs, ours in itertools.islice(naive.paired_states(index), 12):
            least = naive.least_tokens(ours)
            assert index._deadlines.least_tokens(theirs) == least
            needs = {end: naive.least_tokens(end) for end in set(naive.moves(ours).values())}
            for left in range(least, least + 3):
                moves = naive.moves(ours)
                expected = [t for t in naive.allowed(ours) if t not in moves or needs[moves[t]] < left]
                words = index._deadlines.mask(theirs, left)
                if words is None:
                    assert expected == naive.allowed(ours)
                else:
                    assert [t for t in range(32 * len(words)) if words[t >> 5] >> (t & 31) & 1] == expected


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


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize("family", ["gpt2", "t5", "sentencepiece", "tekken"])
def test_masks_on_real_vocabularies_agree_with_the_oracle(family, name):
    vocabulary = families.vocabulary(family)
    index, naive = compile_index(PATTERNS[name], vocabulary), NaiveIndex(PATTERNS[name], vocabulary)
    assert_walks_agree(index, naive, random.Random(name), 3 if family == "tekken" else 6)


def test_every_state_of_a_schema_agrees_with_the_oracle():
    """Copied blocks, lookalikes across strings and twins of open keys, on a real vocabulary's hard part."""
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


def test_tokens_longer_than_a_length_can_count():
    vocabulary = Vocabulary([b" " * n for n in (1, 254, 255, 256, 1024)] * 300 + [None], 1500)
    index, naive = compile_index(" {0,1100}", vocabulary), NaiveIndex(" {0,1100}", vocabulary)
    for used in 0, 76, 77, 844, 845, 846, 847, 1100:
        expected = naive.allowed(walk(naive.bytes, b" " * used))
        assert index.allowed_tokens(walk(index, [0] * used)).tolist() == expected


def test_a_vocabulary_with_no_text_spells_only_the_empty_text():
    assert compile_index("a*", toy()).allowed_tokens(compile_index("a*", BYTES).initial_state).tolist() == [0]
