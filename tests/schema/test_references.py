import socket

import pytest

from tests.schema.support import check, compiled, refused
from tokendex import LimitError, Limits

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


def test_recursion_stops_at_max_depth():
    schema = {"type": ["array", "integer"], "items": {"$ref": "#"}}
    assert "max_depth" in check(schema, [nested(3)], [nested(4), [""]], max_depth=2).notes[0]


def test_recursion_is_sound_under_a_negation():
    deep = {"type": ["array", "integer"], "items": {"$ref": "#/$defs/deep"}}
    schema = {"$defs": {"deep": deep}, "not": {"$ref": "#/$defs/deep"}}
    check(schema, [[[""]]], [nested(depth) for depth in range(6)], max_depth=2)


def test_a_recursive_anchor_of_the_root_wins():
    tree = {"$id": "tree", "$recursiveAnchor": True, "items": {"$recursiveRef": "#"}}
    root = {
        "$schema": DRAFT_2019,
        "$recursiveAnchor": True,
        "$defs": {"t": tree},
        "$ref": "tree",
        "maxItems": 1,
    }
    check(root, [[[1]]], [[[1, 2]]], max_depth=2)


def test_a_dynamic_reference_with_several_targets_is_refused():
    parts = {name: {"$id": name, "$dynamicAnchor": "it", "items": {"$dynamicRef": "#it"}} for name in "ab"}
    refused({"$defs": parts, "$ref": "a"}, "'$dynamicRef' at #/$defs/a/items")


def test_free_form_values_stop_at_max_depth():
    check({}, [nested(2), {"a": [1]}], [nested(3)], max_depth=2)
    check(True, [nested(6)], [nested(7)])


def test_a_large_schema_gets_less_depth_and_says_so():
    schema = {"type": "object", "properties": {f"k{n}": {} for n in range(40)}}
    assert "max_depth" in check(schema, [{"k1": nested(5)}], [{"k1": nested(6)}]).notes[0]
    check(schema, [{"k1": nested(6)}], max_depth=6)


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


def test_references_that_keep_doubling_meet_the_limits():
    def level(n):
        halves = {key: {"$ref": f"#/$defs/d{n + 1}"} for key in "lr"}
        return {"type": "object", "properties": halves, "required": ["l", "r"]}

    untyped = {"properties": {"a": {"$ref": "#/$defs/d0"}}, "required": ["a"]}  # Scalars alone are no answer.
    schema = {"$defs": {f"d{n}": level(n) for n in range(40)} | {"d40": INTEGER}, "$ref": "#/$defs/d0"}
    for root in schema, {**schema, "$ref": "#/$defs/any", "$defs": schema["$defs"] | {"any": untyped}}:
        with pytest.raises(LimitError):
            compiled(root, limits=Limits(max_states=100_000))


def test_many_schemas_that_all_refer_to_each_other_are_cut_by_level():
    everyone = {"type": "object", "properties": {f"p{n}": {"$ref": f"#/$defs/d{n}"} for n in range(20)}}
    schema = {"$defs": {f"d{n}": everyone for n in range(20)}, "$ref": "#/$defs/d0"}
    assert "left out" in check(schema, [{"p1": {"p0": {}}}], [{"p1": 1}]).notes[0]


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
