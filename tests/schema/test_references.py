import json
import socket

import pytest

from tests.oracles import walk
from tests.schema.support import check, compiled, oracle, refused
from tokendex import Limits

INTEGER = {"type": "integer"}
DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 7))
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"


def nested(depth, wrap=lambda inner: [inner], core=1):
    for _ in range(depth):
        core = wrap(core)
    return core


@pytest.mark.parametrize(
    "schema",
    [
        {"$defs": {"a/b c~": INTEGER}, "$ref": "#/$defs/a~1b%20c~0"},
        {"anywhere": [INTEGER], "$ref": "#/anywhere/0"},
        {"$defs": {"a": {"$anchor": "it", **INTEGER}}, "$ref": "#it"},
        {"$id": "http://a/b/c", "$defs": {"a": {"$id": "../d", **INTEGER}}, "$ref": "http://a/d"},
        {"$id": "urn:a:b", "$defs": {"a": INTEGER}, "$ref": "urn:a:b#/$defs/a"},
        {"$schema": DRAFT_4, "definitions": {"a": {"id": "#it", **INTEGER}}, "allOf": [{"$ref": "#it"}]},
        {"$defs": {"a": False}, "allOf": [{"$id": "inner", "$defs": {"a": INTEGER}, "$ref": "#/$defs/a"}]},
        {"$defs": {"a": {"$dynamicAnchor": "it", **INTEGER}}, "$dynamicRef": "#it"},
    ],
)
def test_references_resolve(schema):
    check(schema, [1], [""])


def test_the_draft_decides_on_the_siblings_of_a_reference():
    schema = {"definitions": {"a": INTEGER}, "$ref": "#/definitions/a", "minimum": 5}
    check({"$schema": "https://example.invalid/draft-07/schema", **schema}, [5], [4])
    check(schema, [5], [4])
    check({"$schema": DRAFT_7, **schema}, [4], [""])


def test_the_draft_decides_which_keywords_exist():
    index = check(
        {"$schema": DRAFT_4, **INTEGER, "const": 1, "minimum": 3, "exclusiveMinimum": True}, [4], [3]
    )
    assert "'const' at #" in index.notes[0]


def test_a_keyword_that_validators_may_skip_is_never_relied_on_to_fail():
    inner = {"dependencies": {"a": ["b"]}, "type": "object"}
    check({"not": inner}, [1], [{"a": 1}])
    refused({"type": "object", "not": inner}, "Nothing satisfies", "'dependencies' at #/not", "disagree")
    check({"$schema": DRAFT_7, "not": inner}, [{"a": 1}])


def test_recursion_has_no_bound():
    schema = {"type": ["array", "integer"], "items": {"$ref": "#"}}
    assert not check(schema, [nested(300)], [nested(300, core=""), b"[" * 300 + b"]" * 299]).notes


def test_branches_may_differ_only_after_a_deep_value():
    def branch(key):
        return {"type": "object", "properties": {"v": {"$ref": "#"}, key: INTEGER}, "required": ["v", key]}

    deep = nested(40, lambda inner: {"v": {"v": inner, "a": 1}, "b": 1})
    check({"anyOf": [INTEGER, branch("a"), branch("b")]}, [deep], [{"v": deep}])


def test_a_recursion_that_never_finishes_is_left_out():
    endless = {"type": "object", "properties": {"next": {"$ref": "#/$defs/it"}}, "required": ["next"]}
    refused({"$defs": {"it": endless}, "$ref": "#/$defs/it"}, "Nothing satisfies", "at #/$defs/it")
    index = check({"$defs": {"it": endless}, "type": "array", "items": {"$ref": "#/$defs/it"}}, [[]])
    assert walk(index, b"[{") is None


def test_logic_that_multiplies_at_each_level_is_cut_with_a_note():
    """A value's formula tells which of the last 20 keys on its path were an `a`."""

    def step(a, b):
        return {"type": "object", "properties": {"a": a, "b": b}}

    def level(n):
        return {"$ref": f"#/$defs/d{n}"}

    chain = {f"d{n}": step(level(n + 1), level(n + 1)) for n in range(1, 20)}
    chain |= {"d0": step({"allOf": [level(0), level(1)]}, level(0)), "d20": {"maxProperties": 1}}
    accept = [nested(8, lambda inner: {"a": inner}, {}), nested(50, lambda inner: {"b": inner}, {})]
    index = check({"$defs": chain, **level(0)}, accept, [{"a": {"a": 1}}])
    assert "'$ref' at #/$defs/d0" in index.notes[0]


def test_recursion_stops_at_max_depth():
    schema = {"type": ["array", "integer"], "items": {"$ref": "#"}}
    assert "max_depth" in check(schema, [nested(3)], [nested(4), [""]], max_depth=2).notes[0]


def test_recursion_is_sound_under_a_negation():
    deep = {"type": ["array", "integer"], "items": {"$ref": "#/$defs/deep"}}
    schema = {"$defs": {"deep": deep}, "not": {"$ref": "#/$defs/deep"}}
    check(schema, [[[""]]], [nested(depth) for depth in range(6)], max_depth=2)
    check(schema, [nested(50, core="")], [nested(50)])


def test_a_recursive_anchor_of_the_root_wins():
    tree = {"$id": "tree", "$recursiveAnchor": True, "items": {"$recursiveRef": "#"}}
    root = {
        "$schema": DRAFT_2019,
        "$recursiveAnchor": True,
        "$defs": {"t": tree},
        "$ref": "tree",
        "maxItems": 1,
    }
    check(root, [[[1]]], [[[1, 2]]])


def test_a_dynamic_reference_leads_where_the_way_to_it_says():
    def generic(name, item):
        return {"$id": name, "$defs": {"item": {"$dynamicAnchor": "item", **item}}}

    parts = {
        "list": generic("list", {}) | {"type": "array", "items": {"$dynamicRef": "#item"}},
        "counts": generic("counts", INTEGER) | {"$ref": "list"},
        "words": generic("words", {"type": "string"}) | {"$ref": "list"},
    }
    schema = {"$id": "http://a/root", "$defs": parts, "properties": {name: {"$ref": name} for name in parts}}
    values = [{name: [item]} for name in parts for item in (1, "a", None)]
    is_valid = oracle(schema)
    valid = [value for value in values if is_valid(json.dumps(value))]
    assert len(valid) == 5
    check(schema, valid, [value for value in values if value not in valid])


def test_dynamic_anchors_with_no_rivals_cost_what_plain_ones_do():
    everyone = {f"p{n}": {"$dynamicRef": f"urn:{n}#a{n}"} for n in range(20)}
    parts = [{"$id": f"urn:{n}", "$dynamicAnchor": f"a{n}", "properties": everyone} for n in range(20)]
    schema = {"$defs": dict(enumerate(parts)), "$ref": "urn:0"}
    check(schema, [{"p1": {"p19": {}}}], [{"p1": {"other": 1}}], limits=Limits(max_work=500_000))


def test_a_recursion_may_come_back_through_the_schema_that_holds_it():
    inner = {"$id": "inner", "$dynamicAnchor": "it", "type": "array", "items": {"$ref": "root"}}
    other = {"$id": "other", "$dynamicAnchor": "it", "items": {"$dynamicRef": "#it"}}
    schema = {"$id": "http://a/root", "$defs": {"b": other}, "type": "object", "properties": {"a": inner}}
    check(schema, [{"a": [{"a": [{}]}]}], [{"a": [{"a": [1]}]}])


def test_free_form_values_stop_at_max_depth():
    check({}, [nested(2), {"a": [1]}], [nested(3)], max_depth=2)
    check({"properties": {}}, [{"a": nested(2)}], [{"a": nested(3)}], max_depth=2, additional_properties=True)


def test_free_form_values_have_no_bound_in_a_schema_of_any_size():
    schema = {"type": "object", "properties": {f"k{n}": {} for n in range(400)}}
    deep = nested(50, lambda inner: {"a": [inner]})
    assert not check(schema, [{"k1": deep, "other": deep}], additional_properties=True).notes


@pytest.mark.parametrize("schema", [{"$ref": "#"}, {"anyOf": [{"not": {"$ref": "#"}}, INTEGER]}])
def test_a_cycle_that_reads_nothing_is_refused(schema):
    refused(schema, "'$ref'", "never ends")


def test_a_reference_opens_nothing(monkeypatch, tmp_path):
    monkeypatch.delattr(socket, "socket")
    (tmp_path / "other.json").write_text("{}")
    for target in (tmp_path / "other.json").as_uri(), "https://example.invalid/a.json", "#/$defs/gone":
        refused({"items": {"$ref": target}}, "'$ref' at #/items", target)


def test_deep_nesting_needs_no_deep_stack():
    def wrap(inner):
        return {"type": "array", "items": inner}

    check(nested(400, wrap, INTEGER), [nested(400)], [nested(399)])
    chain = {f"d{n}": wrap({"$ref": f"#/$defs/d{n + 1}"}) for n in range(1200)}
    check({"$defs": chain | {"d1200": INTEGER}, "$ref": "#/$defs/d0"}, [b"[" * 1200 + b"1" + b"]" * 1200])


def test_endless_logic_is_refused_with_a_remedy():
    chain = {f"d{n}": {"oneOf": [{"$ref": f"#/$defs/d{n + 1}"}, {"minimum": n}]} for n in range(2000)}
    refused({"$defs": chain | {"d2000": INTEGER}, "$ref": "#/$defs/d0"}, "Flatten")


def test_a_subschema_is_written_once_however_often_it_is_used():
    def level(n):
        halves = {key: {"$ref": f"#/$defs/d{n + 1}"} for key in "lr"}
        return {"type": "object", "properties": halves, "required": ["l", "r"]}

    schema = {"$defs": {f"d{n}": level(n) for n in range(40)} | {"d40": INTEGER}, "$ref": "#/$defs/d0"}
    index = compiled(schema)
    assert walk(index, b'{"l":' * 40 + b'1,"r":2},"r":{"l":3') is not None
    assert walk(index, b'{"l":' * 39 + b"1") is None


def test_many_schemas_that_all_refer_to_each_other_are_exact():
    everyone = {"type": "object", "properties": {f"p{n}": {"$ref": f"#/$defs/d{n}"} for n in range(20)}}
    schema = {"$defs": {f"d{n}": everyone for n in range(20)}, "$ref": "#/$defs/d0"}
    assert not check(schema, [nested(30, lambda inner: {"p1": {"p19": inner}}, {})], [{"p1": 1}]).notes


def test_a_format_that_the_draft_lacks_is_enforced_but_never_relied_on_to_fail():
    day = {"type": "string", "format": "date"}
    check({"$schema": DRAFT_4, **day}, ["2024-01-01"], ["x"])
    check({"$schema": DRAFT_4, "not": day}, [1], ["x"])
    check({"$schema": DRAFT_7, "not": day}, ["x"])


def test_an_anchor_wins_over_an_id_in_the_older_spelling():
    check({"$defs": {"z": {"id": "#k"}, "a": {"$anchor": "k", **INTEGER}}, "$ref": "#k"}, [1], ["a"])


def test_a_relative_id_resolves_under_any_scheme():
    schema = {"$id": "app://h/root", "$defs": {"a": {"$id": "a", "type": "integer"}}, "$ref": "app://h/a"}
    check(schema, accept=[1], reject=["a"])
