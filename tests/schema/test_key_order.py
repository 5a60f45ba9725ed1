"""Objects whose optional keys, or all keys, come in any order."""

import json
import random
from itertools import permutations

import pytest

from tests.oracles import accepts
from tests.schema.support import check, compiled, oracle, random_texts, refused
from tokendex import SchemaError
from tokendex.index import state_count

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
ANY = {"key_order": "any"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def orders(value):
    return [dict(order) for order in permutations(value.items())]


def test_an_optional_key_is_not_lost_to_a_later_one_that_comes_first():
    person = record(["name", "age", "job"], name=STRING, age=INTEGER, city=STRING, job=STRING)
    answer = {"name": "Ada", "age": 36, "job": "nurse", "city": "Berlin"}
    check(person, [answer], [{"name": "Ada", "job": "nurse", "age": 36}])
    check(person, [], [answer], key_order="schema")
    refused({}, "key_order", '"required"', '"any"', key_order="sorted")


def test_the_order_is_that_of_properties_and_not_that_of_required():
    check(record("ba", a=INTEGER, b=INTEGER), [{"a": 1, "b": 2}], [{"b": 2, "a": 1}])
    check({"type": "object", "required": ["a", "b"]}, orders({"a": 1, "b": 2, "c": 3}), [{"a": 1}])


def test_each_list_of_properties_keeps_its_own_order():
    schema = {"allOf": [record("b", b=INTEGER), record("ab", a=INTEGER, b=INTEGER), record("c", c=INTEGER)]}
    check(
        schema,
        *([dict.fromkeys(keys, 1) for keys in each] for each in (["abc", "acb", "cab"], ["bac", "cba"])),
    )


def test_lists_that_disagree_allow_either_order():
    schema = {"allOf": [record("ab", a=INTEGER, b=INTEGER), record(b=INTEGER, a=INTEGER)]}
    check(schema, orders({"a": 1, "b": 2}), [{"a": 1}])


LOGIC = [
    {},
    {"additionalProperties": INTEGER},
    {"additionalProperties": INTEGER, "minProperties": 3},
    {"maxProperties": 3},
    {"dependentRequired": {"a": ["d"]}},
    {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
    {"if": record("d", d={"const": 0}), "then": record(a={"const": 0}), "else": record(b={"const": 1})},
    {"not": record("c", c={"const": 1})},
]


@pytest.mark.slow
@pytest.mark.parametrize("logic", LOGIC, ids=range(len(LOGIC)))
def test_by_default_a_valid_text_is_allowed_exactly_if_its_required_keys_are_in_order(logic):
    rng, verdicts = random.Random(str(logic)), set()
    for _ in range(25):
        listed, required = rng.sample("abcd", 4), rng.sample("abcd", rng.randint(0, 4))
        schema = record(required, **dict.fromkeys(listed, INTEGER)) | {"additionalProperties": False} | logic
        is_valid = oracle(schema)
        texts = [
            json.dumps({key: rng.randint(0, 1) for key in keys})
            for count in range(6)
            for keys in permutations("abcdx", count)
        ]
        try:
            index = compiled(schema)
        except SchemaError:
            assert not any(map(is_valid, texts)), schema
            continue
        for text in [*rng.sample(texts, 80), *random_texts(index, rng, 3, most_bytes=200)]:
            in_order = [key for key in json.loads(text) if key in required] == sorted(
                required, key=listed.index
            )
            assert accepts(index, text) == (in_order and is_valid(text)), (schema, text)
            verdicts.add((in_order, is_valid(text)))
    assert verdicts >= {(True, True), (False, True), (False, False)}


def test_a_budget_of_the_shortest_text_still_finds_the_required_order():
    index = compiled(record("za", z=INTEGER, m=INTEGER, a=INTEGER))
    text = b'{"z":1,"a":1}'
    assert index.matcher(len(text) + 1).validate([*text, 256]) == len(text) + 1
    with pytest.raises(ValueError, match=str(len(text) + 1)):
        index.matcher(len(text))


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
    check({"const": value}, [value, turned])
    check({"const": value}, [value], [turned], key_order="schema")


def test_a_key_that_only_a_negation_names_counts():
    schema = {"type": "object", "not": {"properties": {"a": INTEGER}, "maxProperties": 1}}
    check(schema, [{"a": "x"}, {"b": 1, "a": 1}], [{"a": 1}, {"b": 1}], additional_properties=True, **ANY)


def test_the_program_grows_with_the_keys_and_not_with_their_orders():
    keys = [f"key{number}" for number in range(80)]
    few, many = (record(keys[:count:2], **dict.fromkeys(keys[:count], INTEGER)) for count in (8, 80))
    assert state_count(compiled(many, **ANY)) < 11 * state_count(compiled(few, **ANY))
    order = random.Random(0).sample(keys, len(keys))
    check(many, [dict.fromkeys(order, 1)], [dict.fromkeys(keys[1:], 1)], **ANY)
