from itertools import product

from tests.schema.support import check, refused

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def test_an_array_keeps_within_its_counts():
    check(
        {"items": INTEGER, "minItems": 2, "maxItems": 3},
        [[1, 2], b"[ 1,2 ,3 ]"],
        [[1], [1, 2, 3, 4], b"[1,2,]"],
    )


def test_a_large_bound_is_narrowed_with_a_note():
    schema = {"type": "array", "items": {"type": "null"}, "maxItems": 10**9}
    assert "'maxItems' at #" in check(schema, [[None] * 100], [[None] * 101]).notes[0]
    check({**schema, "minItems": 4}, [[None] * 4], [[None] * 5], max_items=2)


def test_tuples_work_in_both_spellings():
    cases = [[], [1], [1, "a"], [1, "a", None]], [["a"], [1, "a", 2]]
    check({"prefixItems": [INTEGER, STRING], "items": {"type": "null"}}, *cases)
    check({"items": [INTEGER, STRING], "additionalItems": {"type": "null"}}, *cases)


def test_contains_counts_matches():
    schema = {"items": INTEGER, "contains": {"minimum": 5}, "minContains": 2, "maxContains": 3}
    arrays = [list(items) for length in range(6) for items in product([1, 5], repeat=length)]
    valid = [items for items in arrays if 2 <= items.count(5) <= 3]
    check(schema, valid, [items for items in arrays if items not in valid])


def test_unique_items_come_in_any_order_from_a_small_set():
    check(
        {"items": {"enum": ["r", "g", 1, 1.0]}, "uniqueItems": True},
        [["g", "r", 1], []],
        [["r", "r"], [1, 1.0]],
    )
    check({"items": {**INTEGER, "minimum": 1, "maximum": 7}, "uniqueItems": True}, [[7, 1]], [[2, 1, 2]])


def test_unique_items_keep_their_order_in_a_larger_set():
    index = check({"items": {"enum": list(range(40))}, "uniqueItems": True}, [[3, 9, 39]], [[3, 3], [9, 3]])
    assert "'uniqueItems' at #" in index.notes[0]


def test_unique_free_items_are_refused_unless_ignored_or_single():
    schema = {"type": "array", "items": STRING, "uniqueItems": True}
    refused({"properties": {"tags": schema}}, "'uniqueItems' at #/properties/tags", 'ignore=["uniqueItems"]')
    check(schema, [["a", "b"]], [[1]], ignore=["uniqueItems"])
    check({**schema, "maxItems": 1}, [["a"]], [["a", "a"]])


def test_an_item_is_evaluated_only_by_a_subschema_that_holds():
    branches = [{"prefixItems": [INTEGER]}, {"prefixItems": [STRING, STRING]}]
    check({"anyOf": branches, "unevaluatedItems": False}, [[1], ["a", "b"]], [[1, "b"], ["a", "b", "c"]])
    check({"contains": STRING, "unevaluatedItems": INTEGER}, [[1, "a"]], [["a", None]])


def test_a_negated_constant_is_told_by_its_items():
    check({"type": "array", "not": {"const": [1, "a"]}}, [[1], [1, "b"], [1, "a", 2]], [[1, "a"], [1.0, "a"]])
