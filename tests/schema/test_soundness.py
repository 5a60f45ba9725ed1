"""Random schemas against the `jsonschema` package."""

import json
import random

import pytest

from tests.oracles import accepts
from tests.schema.generators import SCALARS, random_schema, random_value, respelt
from tests.schema.support import compiled, oracle, random_texts
from tokendex import LimitError, Limits, SchemaError

OPTIONS = [
    {},
    {"additional_properties": True},
    {"key_order": "schema", "whitespace": " ?"},
    {"key_order": "schema", "additional_properties": True},
    {"key_order": "any"},
    {"key_order": "any", "additional_properties": True},
    {"max_depth": 1},
    {"max_depth": 2, "additional_properties": True, "whitespace": ""},
    {"max_depth": 0, "max_items": 1, "max_length": 1, "max_digits": 1},
]


def invalid_texts(schema, index, rng, kind):
    """Those that the index accepts and the oracle does not, and how many it accepts in all."""
    walked = list(random_texts(index, rng, 6, most_bytes=200))
    values = [*map(json.loads, walked), *[random_value(rng, 2, kind) for _ in range(25)]]
    mutants = [respelt(rng, value) for value in values for _ in range(2)]
    accepted = walked + [text for text in mutants if accepts(index, text)]
    is_valid = oracle(schema)
    return [text for text in accepted if not is_valid(text)], len(accepted)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["any", "number", "string", "array", "object"])
@pytest.mark.parametrize("seed", range(2))
def test_every_accepted_text_is_valid(kind, seed):
    rng, checked = random.Random(f"{kind}{seed}"), 0
    for _ in range(60):
        schema, options = random_schema(rng, kind), rng.choice(OPTIONS)
        try:
            index = compiled(schema, limits=Limits(max_work=300_000), **options)
        except (SchemaError, LimitError):
            continue
        invalid, count = invalid_texts(schema, index, rng, kind)
        assert invalid == [], (schema, options)
        checked += count
    assert checked > 400


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["number", "string"])
def test_a_scalar_is_accepted_exactly_when_it_is_valid(kind):
    rng = random.Random(kind)
    texts = [json.dumps(value, ensure_ascii=False) for value in SCALARS if repr(value) != "1.0"]
    for _ in range(120):
        schema = {"allOf": [random_schema(rng, kind), {"not": {"type": ["array", "object"]}}]}
        valid = list(filter(oracle(schema), texts))
        try:
            index = compiled(schema)
        except SchemaError:
            assert valid == [], schema
        else:
            assert [text for text in texts if accepts(index, text)] == valid, schema
