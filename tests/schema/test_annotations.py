"""An annotation is no part of a key, and nothing else is taken for one."""

import copy
import json
import random
from collections import OrderedDict

import pytest
from pydantic import BaseModel, Field

from tests.oracles import BYTES
from tests.schema.generators import random_schema
from tests.schema.support import check, refused
from tokendex import IndexCache, SchemaError
from tokendex.frontends.schema import describe
from tokendex.frontends.schema.annotations import text_without_annotations, without_annotations
from tokendex.index import schema_source

INTEGER = {"type": "integer"}
ANNOTATIONS = {
    **dict.fromkeys(["title", "description", "$comment", "markdownDescription"], "text"),
    **dict.fromkeys(["deprecated", "readOnly", "writeOnly"], True),
    **dict.fromkeys(["default", "example"], INTEGER),
    "examples": [1],
}
HOLD_VALUES = {"enum", "const", "required", "dependentRequired", "type"}
HOLD_MAPS = {"properties", "patternProperties", "dependentSchemas"}


def annotated(rng, schema):
    if isinstance(schema, list):
        return [annotated(rng, each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    members = []
    for keyword, argument in schema.items():
        if keyword in HOLD_MAPS:
            argument = {name: annotated(rng, each) for name, each in argument.items()}
        elif keyword not in HOLD_VALUES:
            argument = annotated(rng, argument)
        members += [rng.choice(list(ANNOTATIONS.items())), (keyword, argument)]
    return dict(members)


def test_annotations_anywhere_leave_the_key_and_the_schema_alone():
    rng = random.Random(0)
    for _ in range(200):
        plain = random_schema(rng, rng.choice(["array", "object"]))
        schema = annotated(rng, plain)
        before = copy.deepcopy(schema)
        texts = {schema_source(form).text for form in (schema, json.dumps(schema), plain)}
        assert texts == {json.dumps(plain, ensure_ascii=False, separators=(",", ":"))}
        assert schema == before


ODD_STRINGS = ["", "é€😀", '"\\/', "\b\f\n\r\t\0\x1f\x7f", "\u2028", "title", "schemas", "\ud800", "\udc00"]
ODD_KEYS = [*ODD_STRINGS, *ANNOTATIONS, "properties", "items", "anyOf", "$defs", "components", "const"]
ODD_SCALARS = [*ODD_STRINGS, None, True, False, 0, -12, 10**30, 0.5, -0.0, 1e-7, 1e22, float("inf")]


def odd_value(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(ODD_SCALARS)
    if rng.random() < 0.25:
        return [odd_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {rng.choice(ODD_KEYS): odd_value(rng, depth - 1) for _ in range(rng.randrange(4))}


def test_the_core_drops_annotations_from_a_text_as_python_does_from_its_value():
    rng, copied = random.Random(0), 0
    for _ in range(4000):
        layout = {"ensure_ascii": rng.random() < 0.5, "indent": rng.choice([None, 1, "\t"])}
        text = json.dumps(odd_value(rng, 4), **layout).replace("/", rng.choice(["/", "\\/", "\\u002F"]))
        if rng.random() < 0.3:
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(["", *'-0.eE+,:"\\{}[]u \n\0']) + text[at + rng.randrange(2) :]
        if (bare := text_without_annotations(text)) is not None:
            value = without_annotations(json.loads(text))
            assert bare == json.dumps(value, ensure_ascii=False, separators=(",", ":")), text
            copied += 1
    assert copied > 1500


@pytest.mark.parametrize(
    "text", ["", "{} {}", '{"title": "a",}', '{"default": 01}', '{"title": "\\x"}', "{}\0"]
)
def test_a_mistake_in_an_annotation_or_after_the_text_is_still_no_json(text):
    refused(text, "is not JSON")


@pytest.mark.parametrize(
    ("text", "column", "remedy"), [('{"type": "null" 1}', 17, "Mend its text"), ("a.json", 1, "its file")]
)
def test_text_that_is_no_json_has_its_place_and_a_remedy_that_fits(text, column, remedy):
    with pytest.raises(SchemaError, match=remedy) as caught:
        describe.describe_schema(text, {})
    assert caught.value.place == f"line 1, column {column}"


@pytest.mark.parametrize(
    "text", ['{"title": {"type": "null"}, "title": "a"}', '{"not": {"type": "null", "t\\u0079pe": "string"}}']
)
def test_of_a_repeated_key_the_last_value_counts(text):
    assert schema_source(text) == schema_source(json.loads(text))


def test_editing_a_description_is_a_hit(tmp_path):
    def tool(text):
        city = {"type": "string", "description": text}
        holders = {"$defs": {"A": city}, "definitions": {"A": city}, "components": {"schemas": {"A": city}}}
        references = ["#/$defs/A", "#/definitions/A", "#/components/schemas/A"]
        return OrderedDict(holders, title=text, anyOf=[{"$ref": each} for each in references])

    IndexCache(tmp_path).get_json_index(tool("A city"), BYTES)
    other = IndexCache(tmp_path)
    other.get_json_index(tool("The name of a city"), BYTES)
    assert (other.stats.disk_hits, other.stats.misses) == (1, 0)


def test_a_models_docstring_and_descriptions_are_no_part_of_the_key():
    class One(BaseModel):
        """The first."""

        title: str = Field(description="one")

    class Other(BaseModel):
        title: str = Field(description="other", examples=["a"])

    assert schema_source(One) == schema_source(Other)
    check(One, [{"title": "a"}], [{}])


@pytest.mark.parametrize("name", ANNOTATIONS)
def test_the_name_of_an_annotation_may_be_a_key(name):
    check({"properties": {name: INTEGER}}, [{name: 1}], [{name: ""}])
    check({"const": {name: "a"}}, [{name: "a"}], [{}])
    check({"items": {"enum": [{"properties": {"a": {name: "a"}}}]}}, [[{"properties": {"a": {name: "a"}}}]])
    check({"dependentRequired": {name: ["b"]}}, [{"b": 1}], [{name: 1}])
    check({"dependencies": {name: False}}, [{}], [{name: 1}])
    check({"$defs": {name: INTEGER}, "$ref": f"#/$defs/{name}"}, [1], [""])


@pytest.mark.parametrize(
    ("holder", "pointer"),
    [
        ({"default": INTEGER}, "/default"),
        ({"default": INTEGER}, "%2Fd%65fault"),
        ({"$defs": {"a": {"examples": [INTEGER]}}}, "/$defs/a/examples/0"),
        ({"definitions": {"group": {"default": INTEGER}}}, "/definitions/group/default"),
        ({"$defs": {'a"b': {"anyOf": [{"example": INTEGER}]}}}, '/$defs/a"b/anyOf/0/example'),
        ({"components": {"schemas": {"a": {"default": INTEGER}}}}, "/components/schemas/a/default"),
        ({"elsewhere": {"default": INTEGER}}, "/elsewhere/default"),
    ],
)
def test_a_reference_may_point_into_an_annotation(holder, pointer):
    check({**holder, "$ref": f"#{pointer}"}, [1], [""])
    check({"$ref": f"a#{pointer}"}, [1], [""], documents={"a": holder})
    back = {"a": {"$ref": f"urn:root#{pointer}"}}
    check({"$id": "urn:root", **holder, "$ref": "a"}, [1], [""], documents=back)


def test_a_map_of_schemas_may_be_read_as_a_schema():
    check({"$defs": {"const": {"title": "a"}}, "$ref": "#/$defs"}, [{"title": "a"}], [{}])


def test_a_schema_that_is_changed_in_place_has_another_key():
    schema, sources = {"properties": {"a": {}}}, []
    for value in 1, True, 1.0, "1", [1], 0.0, -0.0:
        schema["properties"]["a"]["const"] = value
        sources.append(schema_source(schema))
    assert len(set(sources)) == len(sources)


def test_what_is_remembered_of_schemas_is_bounded():
    for number in range(30):
        schema_source({"description": "a" * 500_000, "const": number})
    assert 0 < sum(map(len, describe._bare_values)) <= 8 << 20
