"""Masks under `uniqueItems`, `minProperties` and any order of keys, against a list of every valid text."""

import functools
import itertools
import json
import random

import pytest

from tests import families
from tests.engine.support import allowed, random_json_vocabulary, warmed, with_memo
from tests.engine.test_budgets import generate
from tests.oracles import text_tokens, toy
from tests.schema.support import oracle
from tokendex import Index, SchemaError, compile_json_index
from tokendex.index import engine_of

WORDS = ['""', '"a"', '"b"', '"aa"', '"ab"', '"ba"', '"bb"']
WORD = {"type": "string", "pattern": r"^[ab]{0,2}(?![\s\S])"}
BIT = {"enum": [0, 1]}


def lists(items, most, brackets="[]"):
    rows = (row for size in range(most + 1) for row in itertools.product(items, repeat=size))
    return [brackets[0] + ",".join(row) + brackets[1] for row in rows]


def objects(keys, values):
    """Those that repeat no key."""
    orders = (order for size in range(len(keys) + 1) for order in itertools.permutations(keys, size))
    return [
        "{" + ",".join(f'"{key}":{value}' for key, value in zip(order, row, strict=True)) + "}"
        for order in orders
        for row in itertools.product(values, repeat=len(order))
    ]


def unique(item, most, **more):
    return {"type": "array", "items": item, "uniqueItems": True, "maxItems": most, **more}


def record(keys, value=BIT, **more):
    properties = dict.fromkeys(keys, value)
    return {"type": "object", "properties": properties, "additionalProperties": False, **more}


CASES = {
    "strings": (unique(WORD, 4), lists(WORDS, 4)),
    "all the strings": (
        unique(WORD | {"not": {"enum": ["b", "bb"]}}, 9, minItems=5),
        [f"[{','.join(row)}]" for row in itertools.permutations(WORDS, 5)],
    ),
    "integers": (
        unique({"type": "integer", "minimum": 1, "maximum": 12}, 3),
        lists([*map(str, range(1, 13))], 3),
    ),
    "an enum": (unique({"enum": [1, 10, "1", True, None]}, 5), lists(["1", "10", '"1"', "true", "null"], 5)),
    "arrays": (
        unique({"type": "array", "items": BIT, "maxItems": 2}, 3, minItems=2),
        lists(lists("01", 2), 3),
    ),
    "sets of sets": (unique(unique(WORD, 2), 2), lists(lists(WORDS, 2), 2)),
    "objects": (unique(record("ab"), 3), lists(objects("ab", "01"), 3)),
    "a match among them": (unique(WORD, 3, contains={"const": "ab"}), lists(WORDS, 3)),
    "only one branch": (
        {"anyOf": [unique(WORD, 3), {"type": "array", "items": {"enum": ["a", "ab"]}, "maxItems": 4}]},
        lists(WORDS, 4),
    ),
    "counted keys": (
        {"type": "object", "propertyNames": WORD, "additionalProperties": {"const": 0}}
        | {"minProperties": 3, "maxProperties": 4},
        objects([word.strip('"') for word in WORDS], "0"),
    ),
    "a key that decides last": (
        record(["a", "ab", "b"], required=["b"])
        | {"if": {"properties": {"b": {"const": 0}}}, "then": {"required": ["a"]}}
        | {"else": {"properties": {"ab": {"const": 1}}}},
        objects(["a", "ab", "b"], "01"),
    ),
    "exactly one": (
        record("abcd", oneOf=[{"required": ["a"]}, {"required": ["b", "c"]}], dependentRequired={"d": ["c"]}),
        objects("abcd", "01"),
    ),
}
# Room is set aside for each of these cases' due items, and that needs a token for each character.
DUE = [name for name, (schema, _) in CASES.items() if {"minItems", "minProperties"} & schema.keys()]
VOCABULARIES = [(name, True) for name in CASES] + [(name, False) for name in CASES if name not in DUE]


@functools.cache
def valid_texts(name):
    schema, candidates = CASES[name]
    return [text.encode() for text in filter(oracle(schema), candidates)]


def vocabulary_for(texts, rng, *, is_whole):
    """Slices of the texts, so that tokens span items. Unless it is whole, one byte is no token."""
    singles = sorted({bytes([byte]) for text in texts[-200:] + texts[:200] for byte in text})
    starts = [(text, rng.randrange(len(text))) for text in rng.choices(texts, k=90)]
    slices = {text[start : start + rng.randint(2, 9)] for text, start in starts}
    lacking = [] if is_whole else [rng.choice(singles)]
    return toy(*sorted({*slices, *singles} - {*lacking}))


def fewest_tokens(tokens):
    """For the rest of a text. Infinite if the tokens cannot spell it."""
    known = set(tokens.values())

    @functools.cache
    def fewest(rest):
        counts = (1 + fewest(rest[size:]) for size in range(1, min(len(rest), 9) + 1) if rest[:size] in known)
        return min(counts, default=float("inf")) if rest else 0

    return fewest


def compiled(name, vocabulary):
    return compile_json_index(CASES[name][0], vocabulary, whitespace="", key_order="any")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "is_whole"), VOCABULARIES)
def test_a_token_is_allowed_exactly_if_a_valid_text_goes_on_with_it(name, is_whole):
    rng, texts, steps = random.Random(f"{name}{is_whole}"), valid_texts(name), 0
    for _ in range(2):
        vocabulary = vocabulary_for(texts, rng, is_whole=is_whole)
        tokens, (eos,) = text_tokens(vocabulary), vocabulary.eos_token_ids
        fewest = fewest_tokens(tokens)
        if min(map(fewest, texts)) == float("inf"):
            with pytest.raises(SchemaError, match="cannot spell"):
                compiled(name, vocabulary)
            continue
        index = compiled(name, vocabulary)
        assert not index.notes
        for form in index, with_memo(index, 0), warmed(index, vocabulary):
            matcher, rests, text = form.matcher(), set(texts), b""
            while not matcher.is_finished():
                live = {
                    rest[:size]
                    for rest in rests
                    for size in range(1, min(len(rest), 9) + 1)
                    if fewest(rest[size:]) < float("inf")
                }
                expected = sorted(
                    [token for token in tokens if tokens[token] in live] + [eos] * (b"" in rests)
                )
                assert allowed(matcher, vocabulary) == expected, text
                assert [t for t in range(len(vocabulary)) if matcher.validate([t])] == expected, text
                assert all(rest.startswith(matcher.forced_bytes()) for rest in rests if fewest(rest) < 99), (
                    text
                )
                matcher.advance(token := rng.choice(expected))
                data = tokens.get(token, b"")
                rests, text = {rest[len(data) :] for rest in rests if rest.startswith(data)}, text + data
                steps += 1
    assert steps > 6


@pytest.mark.parametrize(("name", "is_whole"), VOCABULARIES)
def test_a_budget_is_refused_only_if_no_valid_text_fits(name, is_whole):
    rng, texts = random.Random(f"budget {name}{is_whole}"), valid_texts(name)
    least = float("inf")
    while least == float("inf"):
        vocabulary = vocabulary_for(texts, rng, is_whole=is_whole)
        least = 1 + min(map(fewest_tokens(text_tokens(vocabulary)), texts))
    index = compiled(name, vocabulary)
    if name in DUE:
        shortest, least = least, engine_of(index).least_tokens(index.initial_state, search=True)
        assert shortest <= least <= 2 * shortest
    with pytest.raises(ValueError, match=f"Pass max_new_tokens={least} or more"):
        index.matcher(least - 1)
    for budget in [*range(least, least + 8), 40]:
        assert vocabulary.decode(generate(index, budget, rng)).encode() in texts


ENDLESS = [
    {"type": "array", "uniqueItems": True, "minItems": 3},
    {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 4},
    {"type": "array", "items": {"type": "number", "minimum": 0}, "uniqueItems": True, "minItems": 3},
    {"type": "array", "items": record("ab", {"type": "string"}, required=["a"]), "uniqueItems": True},
    {"type": "object", "minProperties": 6},
]


@pytest.mark.slow
@pytest.mark.parametrize(("number", "family"), [*((number, None) for number in range(5)), (1, "gpt2")])
def test_distinct_values_close_within_every_budget(number, family):
    rng, schema = random.Random(5), ENDLESS[number]
    vocabulary = families.vocabulary(family) if family else random_json_vocabulary(rng, is_whole=True)
    index, is_valid = compile_json_index(schema, vocabulary, key_order="any"), oracle(schema)
    least = engine_of(index).least_tokens(index.initial_state, search=True)
    for budget in least, least + 1, least + 5, least + 30:
        assert is_valid(vocabulary.decode(generate(index, budget, rng)))


def test_an_integer_state_remembers_the_items_in_a_copy_too():
    vocabulary = toy("[", "]", ",", '"', "a", "b")
    index = compile_json_index(unique(WORD, 4), vocabulary, whitespace="")
    state = index.initial_state
    for character in '["a","a':
        state = index.next_state(state, '[],"ab'.index(character))
    copy = Index.from_bytes(index.to_bytes(), vocabulary)
    assert index.allowed_tokens(state).tolist() == copy.allowed_tokens(state).tolist() == [4, 5]


def test_a_rollback_forgets_the_items_that_it_undoes():
    vocabulary = toy("[", ",", "]", *map(json.dumps, range(9)))
    matcher = compile_json_index(unique({"enum": [*range(9)]}, 9), vocabulary, whitespace="").matcher()
    assert all(map(matcher.advance, [0, 3, 1, 4, 1]))
    assert allowed(matcher, vocabulary) == [*range(5, 12)]
    matcher.rollback(2)
    assert allowed(matcher, vocabulary) == [*range(4, 12)]
