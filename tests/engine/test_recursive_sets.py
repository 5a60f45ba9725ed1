"""Recursion under `uniqueItems`: what no finite value fits is refused, and the rest has no dead end."""

import itertools
import json
import random

import pytest

from tests.engine.support import allowed, random_json_vocabulary
from tests.engine.test_budgets import generate
from tests.oracles import BYTES, accepts
from tests.schema.generators import random_recursive_schema, random_recursive_sets
from tests.schema.support import compiled, oracle, random_texts, refused
from tokendex import LimitError, Limits, SchemaError, compile_json_index
from tokendex.index import engine_of

ENOUGH = 8  # More than any array needs.


def nested_sets(least, *scalars):
    options = [{"$ref": "#"}, *({"const": each} for each in scalars)]
    return {"type": "array", "items": {"anyOf": options}, "minItems": least, "uniqueItems": True}


def some_texts(kinds):
    """Of each kind, all its texts or else enough of them, built a level at a time."""
    texts = {name: [] for name in kinds}
    for _ in range(ENOUGH * len(kinds)):
        for name, (scalars, held, least, most) in kinds.items():
            items = [*map(json.dumps, scalars), *sorted({text for each in held for text in texts[each]})]
            sizes = range(least, min(len(items), ENOUGH if most is None else most) + 1)
            rows = (row for size in sizes for row in itertools.permutations(sorted(items, key=len), size))
            if len(texts[name]) < ENOUGH:
                texts[name] = [f"[{','.join(row)}]" for row in itertools.islice(rows, ENOUGH)]
    return texts


def check_walks(index, is_valid, rng):
    """A walk fails at an empty mask. Within a budget, it must also end."""
    assert all(map(is_valid, random_texts(index, rng, 2, most_bytes=80)))
    least = engine_of(index).least_tokens(index.initial_state)
    for budget in least, least + 25:
        assert is_valid(index.vocabulary.decode(generate(index, budget, rng)))


@pytest.mark.parametrize("least", [2, 3, 4, 50, 10**6])
def test_items_that_only_an_endless_recursion_could_supply_are_refused(least):
    refused(nested_sets(least, None), "Nothing satisfies", limits=Limits(max_work=10_000))


def test_members_that_only_an_endless_recursion_could_supply_are_refused():
    inner = {"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}
    refused(nested_sets(2) | {"items": {"anyOf": [inner, {"type": "null"}]}}, "Nothing satisfies")


def test_a_branch_that_no_finite_value_fits_is_never_begun():
    endless = nested_sets(2) | {"items": {"anyOf": [{"$ref": "#/anyOf/0"}, {"type": "null"}]}}
    index = compiled({"anyOf": [endless, {"const": 1}]})
    assert index.allowed_tokens(index.initial_state).tolist() == [ord("1")]


def test_sets_of_sets_are_refused_exactly_if_none_is_finite_and_allow_each_that_is():
    rng, outcomes = random.Random("sets"), []
    for _ in range(60):
        schema, kinds = random_recursive_sets(rng)
        texts, is_valid = some_texts(kinds)["a"], oracle(schema)
        outcomes.append(bool(texts))
        if not texts:
            refused(schema, "Nothing satisfies")
            continue
        index = compiled(schema, whitespace="")
        assert not index.notes
        assert all(is_valid(text) and accepts(index, text) for text in texts), schema
        check_walks(index, is_valid, rng)
    assert 10 < sum(outcomes) < 50


def test_a_random_recursion_has_no_dead_end_and_stops_at_any_limit():
    rng, walked, stopped = random.Random("recursion"), 0, 0
    for _ in range(50):
        schema = random_recursive_schema(rng)
        try:
            index = compiled(schema, limits=Limits(max_work=300_000))
            check_walks(index, oracle(schema), rng)
            walked += 1
            compiled(schema, limits=Limits(max_work=rng.choice([500, 1500])))
        except SchemaError:
            continue
        except LimitError as error:
            assert "max_work=" in str(error)
            stopped += 1
    assert walked > 15 and stopped > 5


def test_longer_tokens_close_a_recursion_within_every_budget():
    rng, schema = random.Random(3), nested_sets(3, None, True, "a")
    vocabulary = random_json_vocabulary(rng, is_whole=True)
    index, is_valid = compile_json_index(schema, vocabulary), oracle(schema)
    least = engine_of(index).least_tokens(index.initial_state)
    for budget in range(least, least + 60, 6):
        assert is_valid(vocabulary.decode(generate(index, budget, rng)))


@pytest.mark.parametrize("depth", [3, 16, 17, 24])
def test_an_item_may_follow_an_earlier_one_to_any_depth_but_not_to_its_end(depth):
    def item(innermost):
        return "[" * depth + innermost + ",null,true]" * depth

    index, first = compiled(nested_sets(3, None, True, 7), whitespace=""), item("7")
    assert accepts(index, f"[{first},{item('[null,true,7]')},7]")
    matcher = index.matcher()
    for byte in f"[{first},{first[:-1]}".encode():
        assert byte in allowed(matcher, BYTES) and matcher.advance(byte)
    assert allowed(matcher, BYTES) == [ord(",")]


def test_items_that_differ_only_far_down_or_after_that_are_told_apart():
    rng, index = random.Random("far"), compiled({"type": "array", "uniqueItems": True})

    def wrapped(value, depth):
        return wrapped([value], depth - 1) if depth else value

    def item():
        inner = [wrapped(rng.choice(["a", "ab", 1, {"a": 1}]), rng.choice([0, 3])) for _ in range(2)]
        return wrapped([wrapped(inner[0], 17), *inner[1 : rng.randint(1, 2)]], rng.choice([0, 2]))

    verdicts = []
    for items in ([item() for _ in range(9)] for _ in range(40)):
        verdicts.append(len(set(map(json.dumps, items))) == len(items))
        assert accepts(index, json.dumps(items)) == verdicts[-1], items
    assert 5 < sum(verdicts) < 35


@pytest.mark.slow
@pytest.mark.parametrize("matches", [1, 2])
def test_a_match_that_is_due_supplies_no_value_twice(matches):
    schema = {"type": "array", "items": {"enum": [*range(6)]}, "uniqueItems": True}
    schema |= {"contains": {"enum": [0, 1]}, "minContains": matches}
    refused(schema | {"minItems": 7}, "Nothing satisfies")
    refused(nested_sets(4, 0, 1, 2) | {"contains": {"enum": [0, 1]}, "minContains": matches}, "Nothing")
    schema |= {"items": {"enum": [0, 1, "a" * 20, "b" * 20, "c" * 20]}, "minItems": 5}
    for seed in range(5):
        check_walks(compiled(schema), oracle(schema), random.Random(seed))


@pytest.mark.parametrize(("value", "respelt"), [(0, "0e1"), (1, "1.00"), ("a", r'"\u0061"'), ([1], "[1e0]")])
def test_another_spelling_never_uses_up_the_only_match(value, respelt):
    index = compiled({"type": "array", "uniqueItems": True, "contains": {"const": value}})
    assert not index.notes and accepts(index, json.dumps([0.5, "b", [2], value, {}]))
    assert engine_of(index).after_bytes(f"[{respelt},".encode()) is None or accepts(index, f"[{respelt}]")


def test_the_endless_spellings_of_a_used_double_are_one_dead_end():
    items = {"type": "number", "minimum": 0, "maximum": 1}
    index = compiled(
        {"type": "array", "items": items, "uniqueItems": True}, limits=Limits(max_step_work=50_000)
    )
    state = engine_of(index).after_bytes(b"[0.30000000000000004,0.3000000000000000")
    others = [digit for digit in "0123456789" if float(f"0.3000000000000000{digit}") != 0.1 + 0.2]
    digits = bytes(index.allowed_tokens(state).tolist()).decode()
    assert set(others) <= set(digits) and "4" not in digits


def test_a_recursion_that_prefix_items_could_starve_is_noted():
    refused(nested_sets(3, None, True) | {"prefixItems": [True]}, "notes may say", "prefixItems")


def test_the_search_for_many_distinct_items_is_charged():
    with pytest.raises(LimitError, match="max_work=50000"):
        compiled(nested_sets(10**6) | {"items": {"type": "array"}}, limits=Limits(max_work=50_000))
