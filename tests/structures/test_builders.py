"""Response formats and choices, and what importing the builders costs."""

import json
import subprocess
import sys

import pytest
from pydantic import BaseModel, Field

from tokendex import SchemaError, TokendexError, Vocabulary, compile_structure_index
from tokendex.structures import choice, response_format, tool_calls

BYTES = Vocabulary([*(bytes([byte]) for byte in range(256)), b""], [256])
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
TEXTS = ['{"a": 1}', '{"b": [1]}', "1", "Hello"]


def accepted(structure, texts):
    matcher = compile_structure_index(structure, BYTES).matcher()
    return [text for text in texts if matcher.validate([*text.encode(), 256]) > len(text.encode())]


class Answer(BaseModel):
    a: int


class Envelope(BaseModel):
    type: str = "json_schema"
    schema_: dict = Field(SCHEMA, alias="schema")


@pytest.mark.parametrize(
    ("envelope", "count"),
    [
        ({"type": "text"}, 4),
        ({"type": "json_object"}, 2),
        ({"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA, "strict": True}}, 1),
        ({"type": "json_schema", "name": "a", "schema": SCHEMA}, 1),
        ({"type": "json_schema", "name": "a", "schema": Answer}, 1),
        (Envelope(), 1),
        (Answer, 1),
        (None, 4),
        ("json", 2),
        (SCHEMA, 1),
        ({"type": "json_object", "schema": None, "json_schema": None}, 2),
        ({"type": "json_object", "schema": {}}, 2),
        ({"type": "json_object", "schema": SCHEMA}, 1),
        ({"type": "json_object", "schema": json.dumps(SCHEMA)}, 1),
        ({"type": "json_object", "schema": {"properties": SCHEMA["properties"], "required": ["a"]}}, 1),
        ({"type": "json_object", "json_schema": SCHEMA}, 1),
        ({"type": "json_object", "json_schema": {"name": "a", "schema": SCHEMA}}, 1),
        ({"type": "json_schema", "json_schema": SCHEMA}, 1),
        ({"type": "json_schema", "json_schema": {"name": "a", "schema_": SCHEMA, "strict": None}}, 1),
        ({"type": "json_schema", "schema": {"name": "a", "schema": SCHEMA}}, 1),
        ({"format": {"type": "json_schema", "schema": SCHEMA}, "verbosity": "low"}, 1),
        (
            {
                "textFormat": {
                    "type": "json_schema",
                    "structure": {"jsonSchema": {"schema": json.dumps(SCHEMA)}},
                }
            },
            1,
        ),
        ({"response_mime_type": "application/json"}, 2),
        ({"responseMimeType": "application/json", "responseSchema": SCHEMA | {"type": "OBJECT"}}, 1),
    ],
)
def test_a_response_format_allows_what_it_asks_for(envelope, count):
    assert accepted(response_format(envelope), TEXTS) == TEXTS[:count]


def test_an_answer_may_be_indented():
    texts = [json.dumps({"a": 1}, indent=2)]
    assert accepted(response_format(Answer), texts) == accepted(response_format("json"), texts) == texts


def test_a_structural_tag_passes_through():
    assert response_format(choice(["a"])) == choice(["a"])


@pytest.mark.parametrize(
    ("envelope", "message"),
    [
        ({"city": "string"}, "For a schema, write"),
        ("json_object", "is a dict whose 'type'"),
        ({"type": "json_schema"}, "has no 'schema'"),
        ({"type": "json_schema", "json_schema": {"name": "a", "schema": None}}, "has no 'schema'"),
        ({"type": "json_object", "properties": {"a": {}}}, "'properties' beside the type json_object"),
        ({"type": "json_object", "output": json.dumps(SCHEMA)}, "'output' beside the type json_object"),
        ({"type": "text", "schema": SCHEMA}, "'schema' beside the type text"),
        ({"responseMimeType": "text/x.enum", "responseSchema": SCHEMA}, "is a dict whose 'type'"),
    ],
)
def test_a_bad_response_format_is_named(envelope, message):
    with pytest.raises(SchemaError, match=message):
        response_format(envelope)


def test_a_choice_is_one_of_its_strings_taken_literally():
    strings = ["a.c", "a", "", "(é|\n"]
    assert accepted(choice(iter(strings)), [*strings, "abc", "aa", "a."]) == strings


def test_a_set_of_choices_has_one_order():
    assert choice(set("hgfedcba")) == choice(list("abcdefgha"))


@pytest.mark.parametrize(
    ("strings", "message"),
    [("yes", "Pass a list"), (None, "Pass a list"), ([], "at least one"), (["a", 1], "only strings, not 1")],
)
def test_a_bad_choice_is_named(strings, message):
    with pytest.raises(TokendexError, match=message):
        choice(strings)


def test_the_builders_load_when_they_are_used_and_load_no_translator():
    program = """
import sys, tokendex
assert "tokendex.structures" not in sys.modules
tokendex.structures.tool_calls([{"name": "f", "parameters": {"type": "object"}}])
assert not {"pydantic", "tokendex.frontends.tags", "tokendex.frontends.schema.translate"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_error_quotes_only_the_start_of_a_value_that_shares_its_children():
    vast = {}
    for _ in range(60):
        vast = {"a": vast, "b": vast}
    for build in lambda: tool_calls([vast]), lambda: response_format(vast), lambda: choice([vast]):
        with pytest.raises(TokendexError, match=r"'a': .'a'"):
            build()
