"""Long walks take whole subtrees unread. The vocabulary here is large enough for that."""

import itertools
import random

import pytest

from tests.engine.support import allowed
from tests.oracles import NaiveIndex, random_pattern, text_tokens, toy, walk
from tokendex import compile_grammar_index, compile_index, compile_json_index

LETTERS = "abcdefghijklmnopqrstuvwxyzABC"
OTHERS = [*'019 \n",:\\_-', *"é×ßжя漢字한😀\u0301"]
BROKEN = [b"\xc3", b"\xa9", b"\xe6\xbc", b"\xc0\xaf", b"\xed\xa0\x80", b"\xf8", b"\0"]
ATOMS = [".*", '[^"]+', "[^\n]{2,9}", r"\w+", r"\w{1,7}", "[a-zé]+", "[^×漢]*", "[^a-c]{0,300}", "[ -~]{3,}"]
ATOMS += ['"', ",", "(?:[a-z]{2})+", r"(?: \w+){0,2}"]


@pytest.fixture(scope="module")
def vocabulary():
    rng, tokens = random.Random(0), {bytes([byte]) for byte in range(256)} | {b"a" * 300, b"b" * 255}
    while len(tokens) < 4000:
        alphabet = [*LETTERS, *rng.sample(OTHERS, rng.choice([0, 0, 2, 9]))]
        parts = [character.encode() for character in rng.choices(alphabet, k=rng.randint(2, 5))]
        if rng.random() < 0.03:
            parts.insert(rng.choice([0, 2, len(parts)]), rng.choice(BROKEN))
        tokens.add(b"".join(parts))
    return toy(*sorted(tokens), b"abc", b"abc")


def assert_walk_agrees(index, naive, rng, steps, prefix=b""):
    matcher, state = index.matcher(), walk(naive.bytes, prefix)
    ids = {data: token for token, data in text_tokens(index.vocabulary).items()}
    assert all(matcher.advance(ids[bytes([byte])]) for byte in prefix)
    for _ in range(steps):
        expected = naive.allowed(state)
        assert allowed(matcher, index.vocabulary) == expected
        if not (onward := [token for token in expected if token in naive.moves(state)]):
            return
        token = rng.choice(onward)
        assert matcher.advance(token)
        state = naive.moves(state)[token]


@pytest.mark.parametrize("seed", range(2))
def test_regexes_with_free_text_agree_with_the_oracle(vocabulary, seed):
    rng = random.Random(seed)
    for pattern in [*ATOMS[seed::2], *(random_pattern(rng, ATOMS, 1) for _ in range(10))]:
        assert_walk_agrees(compile_index(pattern, vocabulary), NaiveIndex(pattern, vocabulary), rng, 3)


@pytest.mark.parametrize("pattern", ["(?:[a-zA-C]+,){1,90}", "(?:,[^,]*){90}", "(?:[^e]|e{40}){1,180}"])
def test_near_a_bound_only_what_ticks_counts(vocabulary, pattern):
    prefix = b",a" * 89 if pattern.startswith("(?:,") else b"a," * 89
    index, naive = compile_index(pattern, vocabulary), NaiveIndex(pattern, vocabulary)
    assert_walk_agrees(index, naive, random.Random(0), 2, prefix)


@pytest.mark.parametrize("follower", ['","', "[é漢]", "[a-c]"])
def test_a_rule_that_may_end_anywhere_keeps_its_exits(vocabulary, follower):
    grammar = f'root ::= word {follower} word ("!" root)?\nword ::= [^,!]+ | "!" word "!"'
    naive = NaiveIndex(grammar, vocabulary, compile_grammar_index)
    assert_walk_agrees(compile_grammar_index(grammar, vocabulary), naive, random.Random(0), 3)


@pytest.mark.parametrize("bounds", [{}, {"minLength": 4, "maxLength": 7}, {"maxLength": 280}])
def test_strings_agree_with_the_oracle(vocabulary, bounds):
    schema = {"type": "array", "items": {"type": "string", **bounds}, "minItems": 2}
    index, naive = compile_json_index(schema, vocabulary), NaiveIndex(schema, vocabulary, compile_json_index)
    assert_walk_agrees(index, naive, random.Random(1), 6)


@pytest.mark.parametrize("budget", [3, 4])
def test_a_tight_budget_allows_just_the_tokens_that_it_takes(vocabulary, budget):
    for pattern in '[^"]*"', r"\w+-x", "(?:.*é)?":
        matcher = compile_index(pattern, vocabulary).matcher(budget)
        taken = itertools.compress(itertools.count(), (matcher.validate([t]) for t in range(len(vocabulary))))
        assert allowed(matcher, vocabulary) == list(taken)
