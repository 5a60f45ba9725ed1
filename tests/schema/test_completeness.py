"""Random valid documents of random schemas, with their keys in any order."""

import json
import random

import pytest

from tests.oracles import accepts
from tests.schema.generators import random_schema, random_value, shuffled
from tests.schema.support import compiled, oracle
from tokendex import LimitError, Limits, SchemaError

OPTIONS = {"additional_properties": True, "limits": Limits(max_work=300_000)}


def valid_texts(schema, rng, kind, key_order):
    """The random schemas list their properties in sorted order."""
    values = [shuffled(rng, random_value(rng, rng.choice([1, 2, 2]), kind)) for _ in range(60)]
    styles = {"ensure_ascii": rng.random() < 0.5, "indent": rng.choice([None, 2, "\t"])}
    texts = {json.dumps(value, sort_keys=key_order == "required", **styles): 0 for value in values}
    return list(filter(oracle(schema), texts))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["any", "array", "object"])
@pytest.mark.parametrize("key_order", ["required", "any"])
def test_a_valid_document_is_accepted_unless_a_note_says_why_not(kind, key_order):
    rng, checked = random.Random(f"whole {kind}{key_order}"), 0
    for _ in range(70):
        schema = random_schema(rng, kind)
        texts = valid_texts(schema, rng, kind, key_order)
        try:
            index = compiled(schema, key_order=key_order, **OPTIONS)
        except LimitError:
            continue
        except SchemaError as error:
            assert not texts or "cannot be enforced" in str(error) or "notes may say" in str(error), schema
            continue
        if all(note.startswith("Likely mistake") for note in index.notes):
            assert [text for text in texts if not accepts(index, text)] == [], schema
            checked += len(texts)
    assert checked > 300
