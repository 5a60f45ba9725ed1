"""Any token can be an EOS. It is then never text, though its vocabulary shares the trie that holds it."""

import random

import pytest

from tests import families
from tests.engine.support import row_for
from tokendex import TokendexError, Vocabulary, compile_grammar_index, compile_index, compile_json_index
from tokendex.index import engine_of, tokens_in
from tokendex.tokenizers import token_table

FRAGMENTS = [b"a", b"b", b",", b'"', b"[", b"]", b"1", b"\xc3", b"\xa9"]
PATTERNS = ["(ab|é)+,", '"[^"]{2,5}"', "a*b{3}1?", r"\[(1,)*1\]"]
SOURCES = [
    *((compile_index, pattern) for pattern in PATTERNS),
    (compile_json_index, {"type": "array", "items": {"type": "string"}, "minItems": 2, "uniqueItems": True}),
    (compile_json_index, {"type": "array", "items": {"enum": ["a", "ab", 1, 11]}, "uniqueItems": True}),
    (compile_grammar_index, "root ::= [1[] root root [1,] | [ab]+ | <[0-20]> [,a]"),
]


def without_special_bytes(vocabulary):
    """Its trie has only the text tokens, and has learnt nothing."""
    special = set(token_table(vocabulary).special.tolist())
    tokens = [
        b"" if token in special else token_table(vocabulary).spelling(token)
        for token in range(len(vocabulary))
    ]
    return Vocabulary(tokens, vocabulary.eos_token_ids, special)


def behaviour(function, source, vocabulary, seed):
    try:
        index = function(source, vocabulary)
    except TokendexError as error:
        return str(error)
    rng, row = random.Random(seed), row_for(vocabulary)
    least = engine_of(index).least_tokens(index.initial_state, search=len(vocabulary) < 1000)
    seen = [index._core.store(), least]
    for budget in None, least, least + 3:
        matcher = index.matcher(budget)
        for _ in range(10):
            matcher.fill_bitmask(row)
            seen += [row.tobytes(), matcher.forced_bytes()]
            seen += [matcher.copy().advance(eos) for eos in vocabulary.eos_token_ids]
            choices = tokens_in(row)
            assert matcher.advance(rng.choice(choices[: rng.choice([5, None])]))
    return seen


def stopping_vocabularies(seed):
    rng = random.Random(seed)
    tokens = [
        *FRAGMENTS,
        *(b"".join(rng.choices(FRAGMENTS, k=rng.randint(1, 4))) for _ in range(140)),
        b"<eos>",
    ]
    base = Vocabulary(tokens, len(tokens) - 1)
    for count in 1, 3, 30:
        yield Vocabulary.from_tokenizer(base, rng.sample(range(len(tokens)), count))
    yield Vocabulary.from_tokenizer(base, range(30, 130))  # Whole words of the mask.


@pytest.mark.parametrize("seed", range(6))
def test_masks_and_budgets_are_those_of_a_trie_without_the_stop_tokens(seed):
    for vocabulary in stopping_vocabularies(seed):
        plain = without_special_bytes(vocabulary)
        for case in SOURCES:
            assert behaviour(*case, vocabulary, seed) == behaviour(*case, plain, seed), case


@pytest.mark.parametrize("stops", [['",', " the"], ['"'], ["\n", "."]])
def test_partial_masks_that_other_stop_tokens_left_serve_exactly(stops):
    tokenizer, base = families.tokenizer("gpt2"), families.vocabulary("gpt2")
    vocabulary = Vocabulary.from_tokenizer(
        base, [token for text in stops for token in tokenizer.encode(text)]
    )
    plain = without_special_bytes(vocabulary)
    case = compile_json_index, {"type": "array", "items": {"type": "string", "maxLength": 9}, "minItems": 2}
    unchanged = behaviour(*case, base, 0)
    assert behaviour(*case, vocabulary, 0) == behaviour(*case, plain, 0) != unchanged
    assert behaviour(*case, base, 0) == unchanged
