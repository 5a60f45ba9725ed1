"""What may be passed as a schema and as options, and what is said of the rest."""

import json
import os
import random
import subprocess
import sys
from decimal import Decimal
from types import MappingProxyType

import pytest

from tests.schema.generators import random_schema, random_value
from tests.schema.support import check, compiled, refused
from tokendex import Limits, TokendexError
from tokendex.frontends.schema import describe_schema

SCHEMA = {"properties": {"é": {"maximum": 1.5}, "b": {"type": "null"}}}


def test_the_form_of_a_schema_does_not_change_its_description():
    text = json.dumps(SCHEMA, indent=2).replace("\n", "\r\n").replace("1.5", "15e-1")
    forms = [text, "\ufeff" + text, text.encode("utf-16"), text.encode("utf-8-sig"), MappingProxyType(SCHEMA)]
    forms.append(json.loads(json.dumps(SCHEMA), parse_float=Decimal))
    assert {describe_schema(form, {}) for form in forms} == {describe_schema(SCHEMA, {})}


def test_the_order_of_properties_changes_the_description():
    assert describe_schema(
        {"properties": dict(reversed(SCHEMA["properties"].items()))}, {}
    ) != describe_schema(SCHEMA, {})


def test_equal_options_are_described_alike():
    assert describe_schema({}, {"max_digits": None, "ignore": (), "max_depth": None})[1] == "{}"
    first = describe_schema({}, {"ignore": {"b", "a"}, "max_depth": 2})
    assert (
        first == describe_schema({}, {"max_depth": 2, "ignore": ["a", "b", "a"]}) != describe_schema({}, {})
    )


@pytest.mark.parametrize(
    "options",
    [
        {"max_dept": 1},
        {"max_depth": -1},
        {"max_items": True},
        {"max_digits": 0},
        {"ignore": "format"},
        {"additional_properties": "yes"},
        {"key_order": "sorted"},
        {"nullable": 1},
        {"documents": ["a.json"]},
        {"documents": {1: {}}},
        {"documents": {"a.json#/$defs/a": {}}},
        {"documents": {"a.json": {}, "./a.json": {}}},
        {"whitespace": "("},
        {"whitespace": "x"},
    ],
)
def test_a_bad_option_is_named(options):
    refused({}, *options, **options)


def test_whitespace_is_bounded_and_can_be_set():
    schema = {"properties": {"a": {"enum": [[1]]}}}
    check(schema, [b'{ "a" : [ 1 ] }', b"{ }"], [b'{"a":  [1]}', b"{  }", b" {}"])
    check(schema, [b'{"a":[1]}'], [b'{"a": [1]}'], whitespace="")
    check(schema, [b'{\n  "a": [\t1]\n}'], [b'{\x0c"a":[1]}'], whitespace=r"\s*")


def test_what_is_no_schema_is_refused():
    circular = {}
    circular["not"] = circular
    refused('{\n"type":\n}', "line 3")
    refused("[]", "an object or a boolean")
    refused(None, "a dict")
    refused({"properties": {"a/b": {"enum": [{1}]}}}, "JSON cannot", "at #/properties/a~1b/enum/0")
    refused(circular, "$ref")
    refused({"$schema": "http://json-schema.org/draft-03/schema#"}, "draft 3")


@pytest.mark.parametrize(
    ("keyword", "argument"),
    [
        *[("type", "str"), ("type", [{}]), ("enum", "a"), ("const", float("nan")), ("required", "a")],
        *[("minimum", "1"), ("minimum", True), ("minimum", Decimal("sNaN"))],
        *[("maximum", Decimal("1e99999999")), ("multipleOf", 0)],
        *[("minLength", -1), ("maxItems", 1.5), ("pattern", 1), ("properties", []), ("anyOf", [])],
        *[("not", [{}]), ("uniqueItems", "yes"), ("$ref", 1), ("dependentRequired", {"a": {}})],
    ],
)
def test_a_malformed_keyword_is_named_with_its_pointer(keyword, argument):
    refused({"properties": {"a/b": {keyword: argument}}}, f"'{keyword}' at #/properties/a~1b")


def test_an_empty_schema_is_refused_at_the_keyword_that_empties_it():
    inner = {"type": "integer", "minimum": 5, "maximum": 4, "multipleOf": 2}
    refused({"type": "object", "properties": {"a": inner}, "required": ["a"]}, "'maximum' at #/properties/a")
    refused({"type": "object", "properties": {"a": {}}, "minProperties": 2}, "additional_properties=True")
    refused(False, "Nothing satisfies")
    refused(inner, "'maximum' at #. Loosen it.")


def test_names_of_keywords_are_plain_keys_and_values_elsewhere():
    schema = {"properties": {"$ref": {"const": {"$ref": "#/a"}}, "type": {"default": {"type": 1}}}}
    check(schema, [{"$ref": {"$ref": "#/a"}, "type": 2}], [{"$ref": 1}])


def test_an_enum_obeys_its_siblings():
    check(
        {"enum": ["a", "abc", 1, True, [1, 1], {"k": 1}], "minLength": 2, "uniqueItems": True},
        ["abc", 1, True, {"k": 1}],
        ["a", [1, 1], False],
    )


def damaged(rng, value):
    if rng.random() < 0.08:
        return random_value(rng)
    if isinstance(value, dict):
        return {key: damaged(rng, member) for key, member in value.items()}
    return [damaged(rng, item) for item in value] if isinstance(value, list) else value


@pytest.mark.filterwarnings("ignore:Likely mistake")
def test_a_damaged_schema_compiles_or_raises_our_error():
    rng, refusals = random.Random(0), 0
    for _ in range(300):
        schema = damaged(rng, random_schema(rng, rng.choice(["array", "object"]), 2))
        try:
            compiled(json.dumps(schema), limits=Limits(max_work=50_000))
        except TokendexError:
            refusals += 1
    assert 50 < refusals < 280


DIGEST = """
import hashlib, random
from tests.schema.generators import random_schema
from tests.schema.support import compiled
from tokendex import SchemaError
rng, digest = random.Random(1), hashlib.sha256()
for number in range(40):
    try:
        index = compiled(random_schema(rng, "object", 2), additional_properties=number % 2 == 0)
        digest.update(index.to_bytes())
    except SchemaError as error:
        digest.update(str(error).encode())
print(digest.hexdigest())
"""


@pytest.mark.slow
def test_an_index_is_the_same_in_every_process(pytestconfig):
    def digest(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output(
            [sys.executable, "-c", DIGEST], env=environment, cwd=pytestconfig.rootpath
        )

    assert digest("1") == digest("2")


def test_describing_a_schema_loads_neither_the_translator_nor_pydantic():
    code = "import sys, tokendex.frontends.schema as s; s.describe_schema({}, {}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tokendex.frontends.schema.describe" in modules
    heavy = (
        "tokendex.frontends.schema.translate",
        "tokendex.frontends.schema.logic",
        "tokendex.frontends.regex.parser",
        "pydantic",
    )
    heavy += ("tokendex.frontends.schema.uris",)
    assert not set(heavy) & set(modules)


@pytest.mark.parametrize(
    "schema",
    [
        '{"type": "number", "minimum": 0.' + "1" * 300_000 + "}",
        {"enum": [10**999 + n for n in range(3000)]},
        {"type": "string", "pattern": "[" * 60_000 + "{,"},
    ],
    ids=["decimals", "digits", "brackets"],
)
def test_enormous_numbers_and_patterns_are_refused(schema):
    with pytest.raises(TokendexError):
        compiled(schema, limits=Limits(max_work=200_000))
