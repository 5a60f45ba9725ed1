"""What is vast, or stands for something vast, is refused before it is read."""

import json
from collections import OrderedDict
from types import MappingProxyType
from typing import Any

import pydantic
import pytest

from tokendex import (
    LimitError,
    Limits,
    SchemaError,
    TokendexError,
    Vocabulary,
    compile_grammar_index,
    compile_json_index,
    compile_structure_index,
)
from tokendex.index import schema_source, structure_source
from tokendex.processors import IndexLogitsProcessor, JSONLogitsProcessor

BYTES = Vocabulary([bytes([byte]) for byte in range(256)] + [b"<eos>"], [256], [256])
LIMIT = 32 << 20
LEAF = {"const": "a" * 1000}


def doubled(wrap, value=LEAF, levels=40):
    for _ in range(levels):
        value = wrap([value, value])
    return value


def nested(value, levels):
    for _ in range(levels):
        value = {"x-inner": value}
    return value


def structure(**format):
    return {"type": "structural_tag", "format": format}


def any_of(pair):
    return {"anyOf": pair}


class Tag(pydantic.BaseModel):
    format: Any


# Functions, so that no report of a failure prints one of these values.
SCHEMAS = {
    "subschemas": lambda: doubled(any_of),
    "a constant": lambda: {"const": doubled(list)},
    "tuples": lambda: {"enum": doubled(tuple)},
    "an unknown keyword": lambda: {"x-data": doubled(any_of)},
    "a dict's subclass": lambda: doubled(lambda pair: OrderedDict(anyOf=pair)),
    "a mapping": lambda: doubled(lambda pair: MappingProxyType({"anyOf": pair})),
    "one string": lambda: {"enum": ["a" * 100_000] * 100_000},
    "one key": lambda: {"enum": [{"a" * 100_000: 1}] * 100_000},
    "after a deep part": lambda: {"x-deep": nested(1, 700), "not": doubled(any_of)},
    "text": lambda: "{" * (LIMIT + 1),
    "bytes": lambda: b"{" * (LIMIT + 1),
    "a dict": lambda: {"title": "a" * LIMIT},
}


@pytest.mark.parametrize("name", SCHEMAS)
@pytest.mark.parametrize("place", ["schema", "document", "structure"])
def test_a_vast_schema_is_refused_wherever_it_stands(name, place):
    with pytest.raises(LimitError, match=f"{place}.* is longer than the limit, 32 MiB"):
        if place == "schema":
            compile_json_index(SCHEMAS[name](), BYTES)
        elif place == "document":
            compile_json_index({"$ref": "a.json"}, BYTES, documents={"a.json": SCHEMAS[name]()})
        else:
            compile_structure_index(structure(type="json_schema", json_schema=SCHEMAS[name]()), BYTES)


STRUCTURES = {
    "formats": lambda: structure(**doubled(lambda pair: {"type": "or", "elements": pair})),
    "a field": lambda: structure(type="const_string", value=doubled(list)),
    "a model": lambda: Tag(format=doubled(list)),
    "text": lambda: "{" * (LIMIT + 1),
    "bytes": lambda: b"{" * (LIMIT + 1),
}


@pytest.mark.parametrize("name", STRUCTURES)
def test_a_vast_structure_is_refused(name):
    with pytest.raises(LimitError, match="32 MiB"):
        compile_structure_index(STRUCTURES[name](), BYTES)


@pytest.mark.parametrize("syntax", ["gbnf", "lark"])
def test_a_vast_grammar_is_refused(syntax):
    with pytest.raises(LimitError, match="grammar is longer"):
        compile_grammar_index("(" * (LIMIT + 1), BYTES, syntax)


LITERALS = {
    "const": lambda text, limits: compile_json_index({"const": text}, BYTES, limits=limits),
    "key": lambda text, limits: compile_json_index({"properties": {text: {}}}, BYTES, limits=limits),
    "grammar": lambda text, limits: compile_grammar_index(f'root ::= "{text}"', BYTES, limits=limits),
    "structure": lambda text, limits: compile_structure_index(
        structure(type="const_string", value=text), BYTES, limits=limits
    ),
}


@pytest.mark.parametrize("name", LITERALS)
def test_a_literal_that_needs_too_many_states_is_refused_before_it_is_built(name):
    with pytest.raises(LimitError, match="max_states=1000 "):  # To build it would take more work than this.
        LITERALS[name]("a" * 100_000, Limits(max_states=1000, max_work=25_000))


def test_a_structures_schema_gets_only_the_work_that_is_left():
    literal, schema = {"type": "const_string", "value": "a" * 88_000}, {"const": "b" * 10_000}
    part, limits = {"type": "json_schema", "json_schema": schema}, Limits(max_work=30_000)
    compile_structure_index(structure(**part), BYTES, limits=limits)
    with pytest.raises(LimitError, match="schema at #"):
        compile_structure_index(structure(type="sequence", elements=[literal, part]), BYTES, limits=limits)


def test_documents_count_together():
    documents = dict.fromkeys(map(str, range(33)), json.dumps({"title": "a" * (1 << 20)}))
    with pytest.raises(LimitError, match="with its documents"):
        compile_json_index(True, BYTES, documents=documents)


def test_a_schema_at_the_limit_compiles():
    compile_json_index('{"type": "null"}'.ljust(LIMIT), BYTES)
    compile_json_index({"type": "null", "title": "a" * (LIMIT - 100)}, BYTES)


@pytest.mark.parametrize("schema", [doubled(any_of, levels=5), nested(1, 700)], ids=["shared", "deep"])
def test_a_dict_within_the_limit_has_the_key_of_its_text(schema):
    assert schema_source(schema) == schema_source(json.dumps(schema))


def test_a_dict_that_holds_itself_is_named_as_such():
    schema = {}
    schema["not"] = schema
    with pytest.raises(SchemaError, match="holds itself"):
        compile_json_index(schema, BYTES)


def test_a_structure_that_is_edited_in_place_has_another_key():
    tag = structure(type="const_string", value="a")
    before = structure_source(tag)
    tag["format"]["value"] = "b"
    assert structure_source(tag) != before


CALLS = {
    "schema": lambda value: compile_json_index(value, BYTES),
    "ignore": lambda value: compile_json_index(True, BYTES, ignore=value),
    "documents": lambda value: compile_json_index(True, BYTES, documents=value),
    "max_depth": lambda value: compile_json_index(True, BYTES, max_depth=OrderedDict(a=value)),
    "grammar": lambda value: compile_grammar_index(value, BYTES),
    "syntax": lambda value: compile_grammar_index("", BYTES, value),
    "structure": lambda value: compile_structure_index(value, BYTES),
    "indexes": IndexLogitsProcessor,
    "schemas": lambda value: JSONLogitsProcessor(value, BYTES),
    "start_after": lambda value: JSONLogitsProcessor(True, BYTES, start_after=value),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_error_quotes_only_the_start_of_a_vast_value(name):
    with pytest.raises(TokendexError) as caught:
        CALLS[name](doubled(list))
    assert len(str(caught.value)) < 400
