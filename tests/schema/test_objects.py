from itertools import combinations

import pytest

from tests.schema.support import check, refused

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
OPEN = {"additional_properties": True}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def test_any_optional_keys_come_in_the_schemas_order():
    keys = ["ab", "a", "abc", "", "b"]
    subsets = [dict.fromkeys(subset, 1) for count in range(6) for subset in combinations(keys, count)]
    reject = [{"a": 1, "ab": 1}, b'{,"a":1}', b'{"a":1,}', b'{"a":1"b":1}', b'{"a":1,"a":1}']
    check(record(**dict.fromkeys(keys, INTEGER)), subsets, reject, key_order="schema")


def test_an_object_is_closed_by_default():
    check(record("a", a=INTEGER), [{"a": 1}], [{"a": 1, "b": 2}, {}])
    check(record("a", a=INTEGER), [{"a": 1, "b": [2], "aa": 3}], [{"b": 2}], **OPEN)
    check({**record(a=INTEGER), "additionalProperties": True}, [{"a": 1, "b": 2}])
    check({**record(a=INTEGER), "patternProperties": {"^x": STRING}}, [{"a": 1, "xy": ""}], [{"b": ""}])


def test_an_object_that_lists_nothing_is_open():
    check({"type": "object", "required": ["id"]}, [{"id": 1, "other": 2}], [{}])


def test_closing_keeps_what_any_applicable_subschema_lists_or_requires():
    check({"allOf": [record(a=INTEGER), record(b=STRING), {"required": ["c"]}]}, [{"a": 1, "b": "", "c": 0}])
    either = {"anyOf": [record("a", a=INTEGER), record("b", b=STRING)]}
    check(either, [{"a": 1}, {"b": ""}, {"a": 1, "b": ""}], [{"a": 1, "b": 1}, {"a": 1, "c": 1}])
    conditional = {**record("k", k=INTEGER), "if": record(k={"const": 1}), "then": record("v", v=STRING)}
    check(conditional, [{"k": 1, "v": ""}, {"k": 2}], [{"k": 1}, {"k": 2, "v": 5}])


def test_closing_does_not_change_what_a_branch_means():
    check(
        {**record("ab", a=INTEGER, b=INTEGER), "not": record(a={"const": 1})},
        [{"a": 2, "b": 1}],
        [{"a": 1, "b": 1}],
    )
    refused(
        {"allOf": [{**record(a=INTEGER), "additionalProperties": False}, record("b", b=STRING)]}, "Nothing"
    )


def test_an_extra_key_cannot_respell_or_repeat_a_listed_one():
    reject = [rb'{"\u0061":"x"}', b'{"a":1,"a":"x"}', rb'{"\u00e9":"x"}', rb'{"\u000a":"x"}']
    check(record(**{"a": INTEGER, "é": INTEGER, "\n": INTEGER}), [{"a": 1, "b": "x"}], reject, **OPEN)


def test_overlapping_patterns_all_apply():
    schema = {
        "properties": {"az1z": {"maximum": 6}},
        "patternProperties": {"^a": INTEGER, "z$": {"minimum": 5}},
        "additionalProperties": False,
    }
    check(
        schema, [{"az": 5}, {"ab": 1, "z": "s"}, {"az1z": 6}], [{"az": 4}, {"q": 1}, {"az1z": 4}, {"az1z": 7}]
    )


def test_property_names_bind_listed_keys_too():
    schema = {**record(long=INTEGER, a=INTEGER), "propertyNames": {"maxLength": 2}}
    check(schema, [{"a": 1, "bc": 1}], [{"long": 1}, {"bcd": 1}], **OPEN)


def test_listed_and_extra_keys_are_counted_together():
    schema = {**record(a=INTEGER, b=INTEGER, c=INTEGER), "minProperties": 2, "maxProperties": 2}
    check(schema, [{"a": 1, "c": 1}, {"b": 1, "x": 1}], [{"a": 1}, {"a": 1, "b": 1, "x": 1}], **OPEN)


def test_a_large_count_of_members_is_exact():
    def members(count):
        return {"a": 1} | {f"x{n}": 1 for n in range(count - 1)}

    schema = {**record(a=INTEGER), "maxProperties": 700}
    assert not check(schema, [members(700)], [members(701)], **OPEN).notes
    assert "max_items" in check(schema, [members(6)], [members(7)], max_items=5, **OPEN).notes[0]
    listed = {**record(**dict.fromkeys(members(90), INTEGER)), "maxProperties": 80}
    assert not check(listed, [members(80)], [members(81)]).notes


def test_a_repeated_key_does_not_count_twice():
    schema = {"type": "object", "additionalProperties": INTEGER, "minProperties": 2}
    reject = [{"a": 1}, b'{"a":1,"a":2}', rb'{"a":1,"\u0061":2}', '{"é":1,"\\u00e9":2}'.encode()]
    assert not check(schema, [{"a": 1, "b": 2}, {"a": 1, "h": 2}], reject).notes
    check({**schema, "minProperties": 9}, [dict.fromkeys("abcdefghi", 1)], [dict.fromkeys("abcdefgh", 1)])
    check(
        {**schema, "propertyNames": {"enum": list("abcdef")}, "minProperties": 6},
        [dict.fromkeys("abcdef", 1)],
    )


def test_a_repeated_key_cannot_undo_a_negation():
    schema = {"type": "object", "not": {"additionalProperties": INTEGER}}
    check(schema, [{"a": ""}], [{}, b'{"a":"","a":1}', b'{"a":1,"a":""}'])


def test_a_key_brings_its_dependencies_in_each_spelling():
    base = record(a=INTEGER, b=INTEGER)
    for keyword, demand in ("dependentRequired", ["a"]), ("dependentSchemas", {"required": ["a"]}):
        for spelling in keyword, "dependencies":
            check({**base, spelling: {"b": demand}}, [{}, {"a": 1}, {"a": 1, "b": 1}], [{"b": 1}])


def test_one_of_means_exactly_one():
    overlapping = {"oneOf": [record("a", a=INTEGER), record("b", b=INTEGER)]}
    check(overlapping, [{"a": 1}, {"b": 1, "c": 1}], [{"a": 1, "b": 2}, {"b": 2, "a": 1}], **OPEN)
    check({"oneOf": [record(a=INTEGER), record(a={"minimum": 5})]}, [{"a": 4}, {"a": 5.5}], [{}, {"a": 5}])


def test_each_branch_keeps_its_own_order_after_the_shared_keys():
    branches = [record("ab", a=INTEGER, b=INTEGER), record("ab", b=STRING, a=STRING)]
    check({"oneOf": branches, **record(id=INTEGER)}, [{"id": 0, "a": 1, "b": 1}, {"id": 0, "b": "", "a": ""}])


@pytest.mark.parametrize("count", [2, 3, 4, 30])
@pytest.mark.parametrize("own", [{}, {"id": 1}])
def test_at_least_one_of_some_keys_allows_several(count, own):
    keys = [f"key{number}" for number in range(count)]
    schema = {"type": "object", "anyOf": [record([key], **{key: STRING}) for key in keys]}
    schema |= record(own, id=INTEGER) if own else {}
    accept = [own | dict.fromkeys(some, "") for some in (keys[:1], keys[:2], keys[::-1])]
    reject = [own, own | {keys[0]: "", keys[1]: 1}, own | {keys[0]: "", "other": ""}]
    assert not check(schema, accept, reject).notes


def test_groups_of_keys_can_come_from_either_end():
    schema = {"allOf": [record(a=INTEGER, b=INTEGER), record(c=INTEGER)]}
    check(
        schema,
        [dict.fromkeys(keys, 1) for keys in ("abc", "cab")],
        [dict.fromkeys("ba", 1), b'{"c":1,"c":1}'],
        key_order="schema",
    )


def test_groups_of_keys_can_come_from_either_end_in_a_large_schema():
    groups = [record(**{f"{letter}{n}": {} for n in range(150)}) for letter in "ab"]
    assert not check({"allOf": groups}, [{"a7": 1, "b7": 1}, {"b7": 1, "a7": 1}]).notes


def test_many_overlapping_branches_do_not_multiply():
    for keyword, required in ("anyOf", False), ("oneOf", True):
        branches = [record([f"k{n}"] * required, **{f"k{n}": INTEGER}) for n in range(30)]
        check({keyword: branches}, [{"k7": 1}, {"k29": 1, "x": 1}], [[]], **OPEN)


def test_many_conditions_on_one_key_do_not_multiply():
    cases = [
        {"if": record(k={"const": n}), "then": record([f"v{n}"], **{f"v{n}": STRING})} for n in range(30)
    ]
    check({**record("k", k=INTEGER), "allOf": cases}, [{"k": 7, "v7": ""}, {"k": 99}], [{"k": 7, "v8": ""}])


def test_a_key_is_evaluated_only_by_a_subschema_that_holds():
    branches = [record("a", a=INTEGER), record("b", b=INTEGER)]
    schema = {**record(id=INTEGER), "anyOf": branches, "unevaluatedProperties": False}
    check(schema, [{"id": 1, "a": 1}, {"a": 1, "b": 1}], [{"a": 1, "b": ""}, {"a": 1, "c": 1}], **OPEN)


def test_a_tag_tells_many_branches_apart():
    branches = [record("k", k={"enum": [n, 100] if n < 2 else [n]}, v={"minimum": n}) for n in range(60)]
    check(
        {"oneOf": branches},
        [{"k": 59, "v": 59}, {"k": 100, "v": 0}],
        [{"k": 59, "v": 58}, {"k": 100, "v": 1}],
    )


def test_a_property_that_has_only_a_type_is_told_from_those_that_look_alike():
    types = {"a": "integer", "b": ["integer"], "c": ["integer", "null"], "d": "integer"}
    properties = {key: {"type": names} for key, names in types.items()} | {
        "e": {"type": "integer", "maximum": 0}
    }
    check(
        {"properties": properties}, [{"a": 1, "b": 2, "c": None, "d": 3}], [{"b": None}, {"d": "3"}, {"e": 1}]
    )
    refused({"properties": properties | {"f": {"type": ["integer", None]}}}, "#/properties/f")
