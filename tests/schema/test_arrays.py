from itertools import product

import pytest

from tests.schema.support import check, refused

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def test_an_array_keeps_within_its_counts():
    check(
        {"items": INTEGER, "minItems": 2, "maxItems": 3},
        [[1, 2], b"[ 1,2 ,3 ]"],
        [[1], [1, 2, 3, 4], b"[1,2,]"],
    )


def test_large_counts_are_exact():
    schema = {"type": "array", "items": INTEGER, "minItems": 1500, "maxItems": 5000}
    assert not check(schema, [[7] * 1500, [7] * 5000], [[7] * 1499, [7] * 5001]).notes
    assert not check({**schema, "maxItems": 10**30}, [[7] * 5001]).notes
    check({**schema, "prefixItems": [STRING]}, [["", *[7] * 4999]], [[7] * 1500, ["", *[7] * 5000]])


@pytest.mark.parametrize("least", range(4))
@pytest.mark.parametrize("most", [None, 3, 4])
@pytest.mark.parametrize("prefix", range(3))
def test_the_items_of_a_prefix_count_too(prefix, least, most):
    schema = {"type": "array", "prefixItems": [INTEGER] * prefix, "minItems": least}
    valid = range(least, 6 if most is None else most + 1)
    schema |= {} if most is None else {"maxItems": most}
    check(schema, [[1] * n for n in valid], [[1] * n for n in range(6) if n not in valid])


def test_max_items_narrows_a_larger_bound_and_nothing_else():
    schema = {"type": "array", "items": {**STRING, "maxLength": 3000}, "maxItems": 10**9}
    index = check(schema, [[""] * 40, ["a" * 3000]], [[""] * 41], max_items=40)
    assert index.notes == ["'maxItems' at #: narrowed to 40; set max_items to change that."]
    check({**schema, "minItems": 4}, [[""] * 4], [[""] * 5], max_items=2)
    check({"type": "array"}, [[1] * 3], max_items=2)


def test_tuples_work_in_both_spellings():
    cases = [[], [1], [1, "a"], [1, "a", None]], [["a"], [1, "a", 2]]
    check({"prefixItems": [INTEGER, STRING], "items": {"type": "null"}}, *cases)
    check({"items": [INTEGER, STRING], "additionalItems": {"type": "null"}}, *cases)


def test_contains_counts_matches():
    schema = {"items": INTEGER, "contains": {"minimum": 5}, "minContains": 2, "maxContains": 3}
    arrays = [list(items) for length in range(6) for items in product([1, 5], repeat=length)]
    valid = [items for items in arrays if 2 <= items.count(5) <= 3]
    check(schema, valid, [items for items in arrays if items not in valid])


@pytest.mark.parametrize(
    ("least", "most", "fewest", "longest"), list(product([0, 2], [None, 2, 4], [0, 3], [None, 4]))
)
def test_matches_and_items_are_counted_together(least, most, fewest, longest):
    counts = {"minContains": least, "maxContains": most, "minItems": fewest, "maxItems": longest}
    schema = {"contains": {"const": 5}} | {name: count for name, count in counts.items() if count is not None}
    arrays = [list(items) for length in range(7) for items in product([1, 5], repeat=length)]
    valid = [a for a in arrays if least <= a.count(5) <= (most or 9) and fewest <= len(a) <= (longest or 9)]
    assert not check(schema, valid, [items for items in arrays if items not in valid]).notes


@pytest.mark.slow
def test_a_huge_count_beside_contains_is_narrowed_with_a_note():
    schema = {"type": "array", "contains": {"const": 5}, "maxItems": 3000}
    accept = [[*[1] * 999, 5], [5, *[1] * 2999]]
    assert "'contains' at #" in check(schema, accept, [[*[1] * 1000, 5], [5] * 3001]).notes[0]
    assert not check(schema, [[*[1] * 2999, 5]], max_items=3000).notes
    schema = {"type": "array", "contains": {"const": 5}, "maxContains": 10**9}
    assert "'contains' at #" in check(schema, [[5, 1] * 1000], [[5] * 1001]).notes[0]


def test_unique_items_come_in_any_order_from_a_small_set():
    check(
        {"items": {"enum": ["r", "g", 1, 1.0]}, "uniqueItems": True},
        [["g", "r", 1], []],
        [["r", "r"], [1, 1.0]],
    )
    check({"items": {**INTEGER, "minimum": 1, "maximum": 7}, "uniqueItems": True}, [[7, 1]], [[2, 1, 2]])


def test_unique_items_come_in_any_order_from_a_large_set():
    schema = {"items": {"enum": list(range(400))}, "uniqueItems": True}
    assert not check(schema, [[39, 3, 9], [*range(399, -1, -1)]], [[3, 3], [9, 3, 9]]).notes


@pytest.mark.parametrize(
    "pair",
    [
        rb'"a","\u0061"',
        '"😀","\\ud83d\\uDE00"'.encode(),
        rb'"/\n","\/\u000a"',
        b"1,1.0",
        b"100,1e2",
        b"0,-0",
        b"0.1,0.10000000000000000001",
        b'{"a":1,"b":[2]},{"b": [2.0], "a": 1}',
        b"[[]],[ [ ] ]",
    ],
)
def test_no_spelling_of_an_item_lets_it_come_twice(pair):
    check({"type": "array"}, [b"[" + pair + b"]"])
    check({"type": "array", "uniqueItems": True}, [], [b"[" + pair + b"]", b"[null," + pair + b",null]"])


def test_items_that_only_look_alike_are_distinct():
    items = [
        1,
        True,
        "1",
        [1],
        {"1": 1},
        0,
        False,
        None,
        "",
        [],
        {},
        [[]],
        [1, 2],
        [2, 1],
        ["a", "b"],
        ["ab"],
    ]
    check(
        {"type": "array", "uniqueItems": True}, [items, [[1, 1], [1]], [{"a": 1, "b": 2}, {"a": 2, "b": 1}]]
    )


def test_more_unique_items_than_values_are_refused():
    items = {**INTEGER, "minimum": 1, "maximum": 20}
    schema = {"type": "array", "items": items, "uniqueItems": True}
    check(schema | {"minItems": 20}, [[*range(20, 0, -1)]], [[*range(1, 20)]])
    refused(schema | {"minItems": 21}, "Nothing satisfies")


def test_unique_items_hold_at_each_level_of_a_recursion():
    schema = {"type": ["array", "string"], "items": {"$ref": "#"}, "uniqueItems": True}
    check(schema, [["a", ["a", ["a"]], [["a"]]]], [["a", ["b", ["c", "c"]]], [["a", ["b"]], ["a", ["b"]]]])


def test_unique_items_may_repeat_if_that_is_ignored():
    schema = {"type": "array", "items": STRING, "uniqueItems": True}
    check(schema, [["a", "a"]], [[1]], ignore=["uniqueItems"])
    check({**schema, "maxItems": 1}, [["a"]], [["a", "a"]])


def test_an_item_is_evaluated_only_by_a_subschema_that_holds():
    branches = [{"prefixItems": [INTEGER]}, {"prefixItems": [STRING, STRING]}]
    check({"anyOf": branches, "unevaluatedItems": False}, [[1], ["a", "b"]], [[1, "b"], ["a", "b", "c"]])
    check({"contains": STRING, "unevaluatedItems": INTEGER}, [[1, "a"]], [["a", None]])


def test_a_negated_constant_is_told_by_its_items():
    check({"type": "array", "not": {"const": [1, "a"]}}, [[1], [1, "b"], [1, "a", 2]], [[1, "a"], [1.0, "a"]])
