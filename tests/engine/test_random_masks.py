"""Masks against a naive walk of every token, in both directions."""

import itertools
import random

import pytest

from tests.engine.support import allowed, random_json_vocabulary, random_regex, random_vocabulary
from tests.oracles import NaiveIndex, accepts, text_tokens
from tests.schema.generators import random_schema
from tokendex import LimitError, Limits, PatternError, SchemaError, compile_index, compile_json_index

# What these remember has no bound, so the oracle's searches would not end. See test_distinct.py.
COUNTS_DISTINCT = ["uniqueItems", "minProperties", "maxProperties"]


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


def common_start(texts):
    columns = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return bytes(column[0] for column in columns)


def follow(index, naive, rng, steps):
    """Compare each mask of a random walk, and give the walk's tokens."""
    vocabulary, matcher, state, tokens = index.vocabulary, index.matcher(), naive.bytes.initial_state, []
    while len(tokens) < steps and not matcher.is_finished():
        expected = naive.allowed(state)
        assert expected, "a dead end"
        assert allowed(matcher, vocabulary) == expected, tokens
        assert [t for t in range(len(vocabulary)) if matcher.validate([t])] == expected, tokens
        tokens.append(rng.choice(expected))
        matcher.advance(tokens[-1])
        state = naive.moves(state).get(tokens[-1])
    return tokens if matcher.is_finished() else None


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_states_of_random_regexes_agree_with_the_oracle(seed):
    rng, compiled = random.Random(seed), 0
    for _ in range(60):
        vocabulary, pattern = random_vocabulary(rng), random_regex(rng)
        try:
            naive = NaiveIndex(pattern, vocabulary)
        except LimitError:
            continue
        if not naive.is_live(naive.bytes.initial_state):
            with pytest.raises(PatternError, match="cannot spell"):
                compile_index(pattern, vocabulary)
            continue
        index, compiled = compile_index(pattern, vocabulary), compiled + 1
        for theirs, ours in itertools.islice(naive.paired_states(index), 25):
            assert index.allowed_tokens(theirs).tolist() == naive.allowed(ours), pattern
            assert index.forced_bytes(theirs)[:2] == common_start(completions(naive, ours, 2)), pattern
        follow(index, naive, rng, 40)
    assert compiled > 35


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["any", "number", "string", "array", "object"])
@pytest.mark.parametrize("is_whole", [True, False])
def test_walks_on_random_schemas_agree_with_the_oracle(kind, is_whole):
    rng, finished = random.Random(f"{kind}{is_whole}"), 0
    for _ in range(25):
        vocabulary, schema = random_json_vocabulary(rng, is_whole=is_whole), random_schema(rng, kind, 2)
        # The oracle can tell that a state is dead only where it has finitely many.
        options = {"additional_properties": rng.random() < 0.5, "limits": Limits(max_work=300_000)}
        options |= {"key_order": rng.choice(["schema", "any"]), "ignore": COUNTS_DISTINCT}
        options |= {} if is_whole else {"max_depth": 1, "max_digits": 3}

        def compiled(schema, vocabulary, options=options):
            return compile_json_index(schema, vocabulary, **options)

        try:
            naive = NaiveIndex(schema, vocabulary, compiled)
        except (SchemaError, LimitError):
            continue
        if not naive.is_live(naive.bytes.initial_state):
            with pytest.raises(SchemaError, match="cannot spell"):
                compiled(schema, vocabulary)
            continue
        index = compiled(schema, vocabulary)
        for _ in range(3):
            if tokens := follow(index, naive, rng, 16):
                assert accepts(naive.bytes, vocabulary.decode(tokens)), schema
                finished += 1
    assert finished > 10
