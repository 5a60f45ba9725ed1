"""A mistake that removes the whole constraint is refused. Any other is a note, and once a warning."""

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
MISSPELT = {"type": "string", "max_length": 5}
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
        ({"city": "string"}, "'city', which is no keyword"),
        ({"$defs": {"City": CITY}}, "Add a '$ref'"),
        ({"openapi": "3.0.3", "components": {"schemas": {"City": CITY}}}, "Add a '$ref'"),
        ({"type": "json_object", "schema": CITY}, "at #/schema"),
        ({"type": "function", "function": TOOL}, "at #/function/parameters"),
        ({"type": "json_schema", "json_schema": FORMAT}, "at #/json_schema/schema"),
        ({"format": {"type": "json_schema", **FORMAT}}, "at #/format/schema"),
        ({"type": "object", **FORMAT}, "at #/schema"),
        ({"type": "object", "city": {"type": "string"}, "required": ["city"]}, '"properties"'),
        ({"type": "object", "propertes": CITY["properties"]}, "Write 'properties'"),
        ({"Type": "string"}, "Write 'type'"),
        ({"name": "report", "format": "pdf"}, "'name'"),
        ({"name": "Ada", "required": True}, "'name'"),
        ({"id": 7}, "'id'"),
        ({"id": "b-17", "title": "Dune"}, "'id'"),
        ({"title": {"type": "string"}}, "'title'"),
    ],
)
def test_what_would_allow_any_json_by_mistake_is_refused_with_the_remedy(schema, words):
    refused(schema, "would allow any JSON", words)


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"properties": {"home": {"city": "string"}}}, "the schema at #/properties/home"),
        ({"items": {"city": {"type": "string"}}}, "any JSON is allowed there"),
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
        *({"id": "any.json"}, {"$schema": "http://json-schema.org/draft-04/schema#", "id": "any"}),
        {"$defs": {"any": {}}, "$ref": "#/$defs/any"},
        {"type": "object", "javaType": "com.example.Thing", "self": {"version": "1"}},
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


def test_what_is_ignored_on_request_leaves_no_mistake():
    check({"name": "code", "pattern": "^a"}, ["b"], ignore=["pattern"])


def test_an_empty_properties_closes_nothing():
    assert not check({"items": EMPTY}, [[{}, {"a": 1}]], [[1]]).notes
    check({"anyOf": [EMPTY, CITY], "required": ["id"]}, [{"id": 1, "town": 1}], [{"town": 1}])
    check(EMPTY | {"additionalProperties": False}, [{}], [{"a": 1}])
    check({"allOf": [EMPTY, CITY]}, [{"city": ""}], [{"city": "", "a": 1}])


def test_required_may_be_a_flag_of_the_property():
    flagged = {key: {"type": "string", "required": key != "cc"} for key in ("to", "cc", "text")}
    mail = {"type": "object", "required": True, "properties": flagged}
    check(mail, [{"to": "", "text": "", "cc": ""}], [{"to": "", "cc": ""}, {"text": "", "to": ""}])
    check(mail, [{}], ignore=["required"])
    refused({"properties": {"a": {"enum": [], "required": True}}, "type": "object"}, "at #/properties/a")


@pytest.mark.parametrize(
    ("name", "pattern", "text"),
    [
        ("time", "^[0-2][0-9]:[0-5][0-9]$", "09:30"),
        ("date", r"^\d\d/\d\d/\d{4}$", "31/12/2030"),
        ("date-time", r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$", "2030-12-31T09:30:00"),
        ("uuid", "^[0-9a-f]{24}$", "0" * 24),
    ],
)
def test_a_format_that_its_own_pattern_contradicts_is_dropped(name, pattern, text):
    field = {"type": "string", "format": name, "pattern": pattern}
    for schema in field, field | {"enum": [text, "x"]}:
        (note,) = check({"properties": {"a": schema}}, [{"a": text}], [{"a": "x"}]).notes
        assert note.startswith("'format' at #/properties/a")


def test_a_format_that_its_pattern_only_narrows_still_holds():
    assert not check({"format": "date", "pattern": "^2030"}, ["2030-12-31"], ["2030", "2031-12-31"]).notes
    refused({"type": "string", "format": "date", "allOf": [{"pattern": "^x"}]}, "Nothing satisfies")


def test_a_malformed_property_gets_the_remedy_that_fits():
    refused({"properties": {"a": "string"}}, "at #/properties/a", '{"type": "string"}')
    refused({"properties": {"a": {}, "required": ["a"]}}, "move it out of 'properties'")


@pytest.mark.parametrize("way", ["compile", "cache", "disabled cache", "processor"])
def test_the_warning_comes_once_and_points_at_the_caller(way, tmp_path):
    cache = IndexCache(tmp_path, disable=way == "disabled cache")
    schema = MISSPELT | {"name": way}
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
            cache.get_json_index({MISSPELT!r}, TOY)
        report([cache.stats.disk_hits, len(caught)])
    """
    assert [run(script)[0] for _ in range(2)] == [[0, 1], [1, 1]]
