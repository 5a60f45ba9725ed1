"""A likely mistake is a note, and once in a process a warning."""

import warnings

import pytest

from tests.cache.support import TOY, run
from tests.schema.support import check, compiled, refused
from tokendex import IndexCache
from tokendex.processors import JSONLogitsProcessor

pytestmark = pytest.mark.filterwarnings("ignore:Likely mistake")

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
EMPTY = {"type": "object", "properties": {}}
TOOL = {"name": "city", "description": "Names a city.", "parameters": CITY}
FORMAT = {"name": "city", "strict": True, "schema": CITY}


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (TOOL, "at #/parameters"),
        (FORMAT, "at #/schema"),
        ({"name": "city", "input_schema": CITY}, "at #/input_schema"),
        ({"name": "city", "inputSchema": CITY}, "at #/inputSchema"),
        ({"response_format": {"type": "json_schema", "json_schema": FORMAT}}, "/json_schema/schema"),
        ({"toolSpec": {"inputSchema": {"json": CITY}}}, "at #/toolSpec/inputSchema/json"),
        ({"city": "string"}, "'city' but no keyword"),
        ({"$defs": {"City": CITY}}, "add a '$ref'"),
        ({"openapi": "3.0.3", "components": {"schemas": {"City": CITY}}}, "add a '$ref'"),
        ({"items": EMPTY}, "'properties' at #/items"),
        ({"$defs": {"a": EMPTY}, "anyOf": [{"$ref": "#/$defs/a"}, CITY]}, "'properties' at #/$defs/a"),
        ({"type": "string", "max_length": 5}, "write 'maxLength'"),
        (CITY | {"additonalProperties": False}, "write 'additionalProperties'"),
        ({"items": {"ref": "#"}}, "write '$ref'"),
        ({"properties": {"a": {}, "additionalProperties": False}}, "one level up"),
    ],
)
def test_a_likely_mistake_is_named(schema, words):
    (note,) = compiled(schema).notes
    assert note.startswith("Likely mistake: ") and words in note


@pytest.mark.parametrize(
    "schema",
    [
        *({}, True, {"description": "Anything."}, {"$id": "urn:any", "x-owner": "me"}),
        {"contentMediaType": "text/html"},
        CITY | {"name": "city", "schema": CITY},
        {"properties": {"name": {}, "parameters": CITY, "max_length": {}}},
        EMPTY | {"additionalProperties": False},
        EMPTY | {"patternProperties": {"^a": {}}},
        {"allOf": [EMPTY, CITY]},
        {"type": "string", "properties": {}},
        {"type": "string", "_format": "date", "x-pattern": "a", "x-minLength": 1, "enumNames": ["a"]},
    ],
)
def test_what_is_meant_has_no_note(schema):
    assert not compiled(schema).notes


def test_the_remedies_for_empty_properties_work():
    check(EMPTY, [{}], [{"a": 1}])
    assert not check(EMPTY, [{"a": 1}], additional_properties=True).notes
    assert not check({"type": "object"}, [{"a": 1}]).notes


def test_a_wrapper_that_is_no_valid_schema_is_refused_with_the_way_to_its_schema():
    refused({"type": "function", "function": TOOL}, "at #/function/parameters")
    refused({"type": "json_schema", "json_schema": FORMAT}, "at #/json_schema/schema")
    refused({"format": {"type": "json_schema", **FORMAT}}, "at #/format/schema")


def test_a_malformed_property_gets_the_remedy_that_fits():
    refused({"properties": {"a": "string"}}, "at #/properties/a", '{"type": "string"}')
    refused({"properties": {"a": {}, "required": ["a"]}}, "move it out of 'properties'")


@pytest.mark.parametrize("way", ["compile", "cache", "disabled cache", "processor"])
def test_the_warning_comes_once_and_points_at_the_caller(way, tmp_path):
    cache = IndexCache(tmp_path, disable=way == "disabled cache")
    schema = TOOL | {"name": way}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            if way == "compile":
                compiled(schema)
            elif way == "processor":
                JSONLogitsProcessor(schema, TOY, cache=cache)
            else:
                cache.get_json_index(schema, TOY)
    (warning,) = caught
    assert [str(warning.message)] == compiled(schema).notes
    assert warning.filename.endswith("support.py" if way == "compile" else "test_mistakes.py")


def test_a_hit_in_another_process_warns_too(tmp_path):
    script = f"""
        import warnings
        cache = IndexCache({str(tmp_path)!r})
        with warnings.catch_warnings(record=True) as caught:
            cache.get_json_index({TOOL!r}, TOY)
        report([cache.stats.disk_hits, len(caught)])
    """
    assert [run(script)[0] for _ in range(2)] == [[0, 1], [1, 1]]
