"""References between documents, against `jsonschema` with a registry of the same documents."""

import json
import posixpath
import random

import pytest
from jsonschema import Draft7Validator, Draft201909Validator, Draft202012Validator
from jsonschema_specifications import REGISTRY as SPECIFICATIONS
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from tests.oracles import accepts
from tests.schema.support import check, compiled, random_texts, refused
from tokendex.index import schema_source

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.mark.parametrize(
    ("schema", "documents"),
    [
        ({"$ref": "a.json"}, {"a.json": INTEGER}),
        ({"$ref": "./a.json#"}, {"a.json": json.dumps(INTEGER)}),
        ({"$ref": "a.json"}, {"./a.json#": int}),
        ({"$ref": "my%20a.json#/$defs/b"}, {"my a.json": {"$defs": {"b": INTEGER}}}),
        ({"$ref": "a.json#it"}, {"a.json": {"$defs": {"b": {"$anchor": "it", **INTEGER}}}}),
        ({"$ref": "../a.json"}, {"../a.json": INTEGER, "a.json": STRING}),
        ({"$ref": "in/a.json"}, {"in/a.json": {"$ref": "b.json"}, "in/b.json": INTEGER, "b.json": STRING}),
        ({"$ref": "urn:a"}, {"urn:a": INTEGER}),
        ({"$ref": "http://h/a"}, {"http://h/a": {"$ref": "/in/b"}, "http://h/in/b": INTEGER}),
        ({"$id": "http://h/in/root", "$ref": "a"}, {"http://h/in/a": INTEGER, "a": STRING}),
        ({"$id": "http://h/in/root", "$ref": "a"}, {"a": INTEGER}),
        ({"$ref": "http://h/a"}, {"file.json": {"$id": "http://h/a", **INTEGER}}),
        ({"$ref": "http://h/b"}, {"a": {"$defs": {"b": {"$id": "http://h/b", **INTEGER}}}}),
        ({"allOf": [{"$id": "in/", "$ref": "a"}]}, {"in/a": INTEGER, "a": STRING}),
        ({"$id": "urn:root", "$defs": {"b": INTEGER}, "$ref": "a"}, {"a": {"$ref": "urn:root#/$defs/b"}}),
        ({"$defs": {"b": STRING}, "$ref": "a"}, {"a": {"$defs": {"b": INTEGER}, "$ref": "#/$defs/b"}}),
        ({"$defs": {"b": {"$id": "a", **INTEGER}}, "$ref": "a"}, {"a": STRING}),
        (INTEGER, {"unused": {"type": "nothing", "$ref": "gone"}}),
    ],
)
def test_a_reference_finds_its_document(schema, documents):
    check(schema, [1], [""], documents=documents)


def test_a_document_has_the_schemas_draft_unless_it_names_its_own():
    bounded = {"definitions": {"a": INTEGER}, "$ref": "#/definitions/a", "minimum": 5}
    check({"$ref": "a"}, [5], [4], documents={"a": bounded})
    check({"$ref": "a"}, [4], documents={"a": {"$schema": DRAFT_7, **bounded}})
    check({"$schema": DRAFT_7, "$ref": "a"}, [4], documents={"a": bounded})


def test_a_dynamic_reference_is_bound_from_another_document():
    tree = {"$dynamicAnchor": "node", "type": "array", "items": {"$dynamicRef": "#node"}}
    narrow = {"$dynamicAnchor": "node", "$ref": "tree", "maxItems": 1}
    check(narrow, [[[[]]]], [[[[], []]]], documents={"tree": tree})


def test_a_missing_document_is_named_as_it_must_be_passed():
    documents = {"in/a.json": {"items": {"$ref": "b.json#/x"}}}
    refused({"$ref": "in/a.json"}, "'$ref' at in/a.json#/items", '{"in/b.json": ...}', documents=documents)


def test_a_fault_in_a_document_names_the_document():
    refused({"$ref": "a#/gone"}, "'$ref' at #", "the document 'a'", documents={"a": {}})
    refused({"$ref": "a"}, "'minimum' at a#/items", documents={"a": {"items": {"minimum": "1"}}})
    refused({"$ref": "a"}, "the document 'a'", "not JSON", documents={"a": "a.json"})
    refused({"$ref": "a"}, "never ends", documents={"a": {"$ref": "b"}, "b": {"$ref": "a"}})


def test_the_documents_are_part_of_the_key_but_not_their_order_or_form():
    def source(**documents):
        return schema_source({"$ref": "a"}, documents=documents)

    assert source(a=INTEGER, b=STRING) == source(b=json.dumps(STRING, indent=2), a=INTEGER | {"title": "A"})
    assert len({source(a=INTEGER), source(a=STRING), source(b=INTEGER), source()}) == 4
    assert source() == schema_source({"$ref": "a"}) == schema_source({"$ref": "a"}, documents=None)


def test_a_document_keeps_every_digit():
    documents = {"a": '{"type": "number", "minimum": 0.10000000000000000001}'}
    check({"$ref": "a"}, [b"0.10000000000000000001"], [b"0.1"], documents=documents)


def test_a_pattern_in_a_document_brings_the_unicode_version_into_the_key():
    assert schema_source({"$ref": "a"}, documents={"a": {"pattern": r"\p{L}"}}).unicode_version
    assert not schema_source({"$ref": "a"}, documents={"a": {"pattern": "a"}}).unicode_version


# The same names lie in several folders, so a reference that is resolved against the wrong base shows.
PATHS = ["a.json", "b.json", "in/a.json", "in/b.json", "in/in/a.json"]
SITE = "http://host/schemas/"


def random_reference(rng, path):
    target = rng.choice(PATHS)
    relative = posixpath.relpath(target, posixpath.dirname(path) or ".")
    uri = rng.choice([relative, f"./{relative}", SITE + target, f"/schemas/{target}", ""])
    return {"$ref": uri + rng.choice(["#", "#/$defs/own", "#own"])}


def random_document(rng, path, number):
    pair = {"type": "array", "prefixItems": [random_reference(rng, path) for _ in range(2)], "items": False}
    return {"$defs": {"own": {"$anchor": "own", "const": -number}}, "anyOf": [{"const": number}, pair]}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(15))
def test_a_random_web_of_documents_means_what_it_does_to_a_validator(seed):
    rng = random.Random(seed)
    documents = {SITE + path: random_document(rng, path, number) for number, path in enumerate(PATHS, 2)}
    schema = {"$id": SITE + "root.json", **random_document(rng, "root.json", 1)}
    resources = [(uri, DRAFT202012.create_resource(each)) for uri, each in documents.items()]
    is_valid = Draft202012Validator(schema, registry=Registry().with_resources(resources)).is_valid
    index = compiled(schema, documents=documents)
    assert all(is_valid(json.loads(text)) for text in random_texts(index, rng, 20))
    numbers = range(-6, 7)
    values = [[n] for n in numbers] + [[[n]] for n in numbers] + [[m, [n]] for m in numbers for n in numbers]
    assert [value for value in values if is_valid(value) != accepts(index, json.dumps(value))] == []


@pytest.mark.parametrize("validator", [Draft7Validator, Draft201909Validator, Draft202012Validator])
def test_a_drafts_own_meta_schema_is_a_document(validator):
    documents = {uri: SPECIFICATIONS.contents(uri) for uri in SPECIFICATIONS}
    values = [
        True,
        1,
        {},
        {"minLength": -1},
        {"not": {"not": {"type": "null"}}},
        {"not": {"not": {"type": 1}}},
    ]
    valid = list(filter(validator(validator.META_SCHEMA).is_valid, values))
    invalid = [json.dumps(value).encode() for value in values if not any(value is each for each in valid)]
    assert len(valid) == len(invalid)
    check({"$ref": validator.META_SCHEMA["$id"]}, valid, invalid, documents=documents, ignore=["uniqueItems"])
