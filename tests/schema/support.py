"""Compiling over single bytes, walking at random, and the `jsonschema` package as an oracle."""

import json
from fractions import Fraction

import jsonschema
import pytest

from tests.oracles import BYTE_EOS, BYTES, accepts
from tokendex import SchemaError, compile_json_index


def compiled(schema, **options):
    return compile_json_index(schema, BYTES, **options)


def check(schema, accept=(), reject=(), **options):
    """Each value is written by `json.dumps`, but bytes are a text as it stands."""
    index = compiled(schema, **options)
    assert [value for value in accept if not accepts(index, text_of(value))] == [], "wrongly rejected"
    assert [value for value in reject if accepts(index, text_of(value))] == [], "wrongly accepted"
    return index


def text_of(value):
    return value if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)


def refused(schema, *mentions, **options):
    with pytest.raises(SchemaError) as caught:
        compiled(schema, **options)
    assert [word for word in mentions if word not in str(caught.value)] == [], str(caught.value)


def random_texts(index, rng, count, most_bytes=600):
    """Up to so many matches. Some walks hurry to an end, and some favour a few characters."""
    for _ in range(count):
        state, text = index.initial_state, bytearray()
        hurry, favourites = rng.choice([0.03, 0.15, 0.5]), rng.choice([b"", b"abc01.-", b"9", b"0."])
        while len(text) < most_bytes:
            allowed = index.allowed_tokens(state).tolist()
            roll = rng.random()
            if roll < hurry:
                liked = [token for token in allowed if token == BYTE_EOS or token in b'"}],']
            else:
                liked = [token for token in allowed if token < 127 and (roll > 0.8 or token in favourites)]
            token = rng.choice(liked if liked and roll < 0.97 else allowed)
            if token == BYTE_EOS:
                yield text.decode()
                break
            text.append(token)
            state = index.next_state(state, token)


def _exact(numeral):
    number = Fraction(numeral)
    return int(number) if number.denominator == 1 else number


def oracle(schema):
    """Whether a text is valid with exact numbers, whichever value of a repeated key is kept."""
    validator = jsonschema.validators.validator_for(schema)(
        json.loads(json.dumps(schema), parse_float=_exact)
    )

    def is_valid(text):
        hooks = dict, lambda pairs: dict(reversed(pairs))
        return all(
            validator.is_valid(json.loads(text, parse_float=_exact, object_pairs_hook=h)) for h in hooks
        )

    return is_valid
