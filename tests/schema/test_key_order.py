"""Objects whose keys come in any order."""

import random
from itertools import permutations

import pytest

from tests.schema.support import check, compiled, refused
from tokendex.index import state_count

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
ANY = {"key_order": "any"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def orders(value):
    return [dict(order) for order in permutations(value.items())]


def test_the_default_is_the_schemas_order():
    check(record(a=INTEGER, b=INTEGER), [{"a": 1, "b": 2}], [{"b": 2, "a": 1}])
    refused({}, "key_order", '"any"', key_order="sorted")


def test_each_listed_key_comes_at_most_once_and_required_ones_come():
    reject = [{}, {"c": 1, "a": 1}, b'{"b":1,"a":1,"b":1}', b'{"b":1,}', {"b": 1, "d": 1}]
    check(record("b", a=INTEGER, b=INTEGER, c=INTEGER), orders({"a": 1, "b": 2, "c": 3}), reject, **ANY)


def test_extra_keys_come_among_the_listed_ones_and_never_respell_one():
    schema = record("a", a=INTEGER, b=INTEGER) | {"additionalProperties": STRING}
    reject = [{"x": "", "b": 1}, {"a": 1, "b": ""}, rb'{"a":1,"\u0061":""}']
    check(schema, orders({"a": 1, "ab": "", "b": 2, "": ""}), reject, **ANY)


@pytest.mark.parametrize(
    "logic",
    [
        {"oneOf": [record("k", k={"const": 0}, v=INTEGER), record("k", k={"const": 1}, v=STRING)]},
        {"if": record("k", k={"const": 0}), "then": record(v=INTEGER), "else": record(v=STRING)},
        {
            "dependentSchemas": {
                "v": {"anyOf": [record(k={"const": 0}, v=INTEGER), record(k={"const": 1}, v=STRING)]}
            }
        },
    ],
)
def test_the_key_that_decides_may_come_last(logic):
    accept = orders({"k": 0, "v": 5, "w": 1}) + orders({"k": 1, "v": "x"})
    reject = orders({"k": 1, "v": 5, "w": 1}) + orders({"k": 0, "v": "x"})
    assert not check(record("k", k=INTEGER, v={}, w=INTEGER) | logic, accept, reject, **ANY).notes


def test_a_constant_follows_the_option():
    value = {"a": 1, "b": {"c": [{"d": 1, "e": 2}], "f": None}}
    turned = {"b": {"f": None, "c": [{"e": 2, "d": 1}]}, "a": 1}
    check({"enum": [value, {"a": 2, "b": 3}]}, [value, turned, {"b": 3, "a": 2}], [{"b": 3, "a": 1}], **ANY)
    check({"const": value}, [value], [turned])


def test_a_key_that_only_a_negation_names_counts():
    schema = {"type": "object", "not": {"properties": {"a": INTEGER}, "maxProperties": 1}}
    check(schema, [{"a": "x"}, {"b": 1, "a": 1}], [{"a": 1}, {"b": 1}], additional_properties=True, **ANY)


def test_the_program_grows_with_the_keys_and_not_with_their_orders():
    keys = [f"key{number}" for number in range(80)]
    few, many = (record(keys[:count:2], **dict.fromkeys(keys[:count], INTEGER)) for count in (8, 80))
    assert state_count(compiled(many, **ANY)) < 11 * state_count(compiled(few, **ANY))
    order = random.Random(0).sample(keys, len(keys))
    check(many, [dict.fromkeys(order, 1)], [dict.fromkeys(keys[1:], 1)], **ANY)
