"""OpenAPI's `nullable`, which adds null to the `type` beside it."""

import json
import random
from enum import Enum

import pytest
from pydantic import BaseModel, Field

from tests.oracles import accepts
from tests.schema.generators import SCALARS, random_schema
from tests.schema.support import check, compiled, oracle
from tokendex import SchemaError

DUE = {"properties": {"due": {"type": "string", "nullable": True}}}


def test_it_is_honoured_with_a_note_where_no_draft_is_named():
    (note,) = check(DUE, [{"due": None}, {"due": ""}], [{"due": 1}]).notes
    assert note.startswith("'nullable' at #/properties/due: null is allowed") and "nullable=False" in note
    check({"$schema": "https://example.com/our-dialect", **DUE}, [{"due": None}])


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "enum": ["a"]},
        {"$ref": "#/$defs/word"},
        {"allOf": [{"$ref": "#/$defs/word"}]},
        {"oneOf": [{"$ref": "#/$defs/word"}, {"type": "integer"}]},
    ],
)
def test_by_default_it_allows_null_whatever_stands_beside_it(schema):
    check({"$defs": {"word": {"const": "a"}}, "nullable": True, **schema}, ["a", None], ["b"])


def test_it_is_never_honoured_for_a_pydantic_type():
    class Column(BaseModel):
        name: str = Field(json_schema_extra={"nullable": True})
        nullable: bool

    for options in {}, {"nullable": True}:
        check(
            Column,
            [{"name": "", "nullable": True}],
            [{"name": None, "nullable": True}, {"name": ""}],
            **options,
        )
    check(Enum("Rule", {"a": {"nullable": True}}), [{"nullable": True}], [{}])


def test_it_can_end_a_recursion():
    link = {"type": "object", "properties": {"next": {"$ref": "#", "nullable": True}}, "required": ["next"]}
    check(link, [{"next": {"next": None}}], [None, {"next": {}}])


@pytest.mark.parametrize(
    "draft", ["http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft-07/schema"]
)
def test_under_a_draft_it_is_honoured_only_on_request(draft):
    schema = {"$schema": draft, **DUE}
    for each, options in (schema, {}), (DUE, {"nullable": False}):
        (note,) = check(each, [{"due": ""}], [{"due": None}], **options).notes
        assert note.startswith("'nullable' at #/properties/due") and "nullable=True" in note
    check({"$schema": draft, "$ref": "due.json"}, [], [{"due": None}], documents={"due.json": DUE})
    assert not check(schema, [{"due": None}, {"due": ""}], [{"due": 1}], nullable=True).notes


def test_no_note_is_made_where_it_would_change_nothing():
    assert not check({"type": ["string", "null"], "nullable": True}, [None]).notes
    assert not check({"nullable": True}, [None, 1]).notes
    assert not check({"type": "string", "nullable": False}, [""], [None], nullable=True).notes
    assert not check(DUE, [], [{"due": None}], nullable=True, ignore=["nullable"]).notes
    assert not check({"properties": {"nullable": True}}, [{"nullable": 1}]).notes


def test_on_request_another_keyword_can_still_forbid_null_and_a_note_says_so():
    word = {"type": "string", "nullable": True}
    assert not check(word | {"enum": ["a", None]}, ["a", None], nullable=True).notes
    for schema in word | {"enum": ["a"]}, {"nullable": True, "allOf": [{"type": "string"}]}:
        (note,) = check(schema, ["a"], [None], nullable=True).notes
        assert note.startswith("'nullable' at #:") and "'anyOf'" in note


def in_both_dialects(rng, schema):
    """With `nullable` here and there, and the same with a null type in its place."""
    if isinstance(schema, list):
        pairs = [in_both_dialects(rng, each) for each in schema]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    if not isinstance(schema, dict):
        return schema, schema
    openapi, plain = {}, {}
    for key, value in schema.items():
        openapi[key], plain[key] = in_both_dialects(rng, value)
    if "type" in schema and rng.random() < 0.6:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return openapi | {"nullable": True}, plain | {"type": sorted({*types, "null"})}
    return openapi, plain


def test_it_means_a_null_type_under_any_logic():
    rng, differences = random.Random(0), 0
    for _ in range(200):
        schema = random_schema(rng, "string")
        openapi, plain = in_both_dialects(rng, schema)
        is_valid = oracle(plain)
        differences += is_valid("null") != oracle(schema)("null")
        try:
            index = compiled(openapi, nullable=True)
        except SchemaError:
            assert not any(is_valid(json.dumps(value)) for value in SCALARS), openapi
            continue
        for text in "null", "true", '"a"':
            assert accepts(index, text) == is_valid(text), (openapi, text)
    assert differences > 5
