"""Masks while an array of distinct items uses up all its values, against the spellings of those left."""

import itertools
import json
import random

import pytest

from tests.engine.support import allowed
from tests.oracles import BYTES, text_tokens, toy
from tokendex import LimitError, Limits, compile_json_index
from tokendex.index import engine_of

WORDS = ["".join(row) for size in range(4) for row in itertools.product('xyé\n"', repeat=size)]
WORDS = random.Random(0).sample(WORDS, 40)
LONG = [f"{'x' * 251}{word}" for word in WORDS[:16]]  # They cross the end of a checker's block.
INTEGERS = random.Random(0).sample(range(-30, 130), 60)


def distinct(item, **more):
    return {"type": "array", "items": item, "uniqueItems": True, **more}


def pair(first):
    properties = {"k": first, "z": {"enum": [3, 4]}}
    return {"type": "object", "properties": properties, "required": ["k", "z"], "additionalProperties": False}


CASES = {
    "strings": (distinct({"enum": WORDS}), WORDS),
    "long strings": (distinct({"enum": LONG}), LONG),
    "strings that are due": (distinct({"enum": WORDS}, minItems=40), WORDS),
    "integers": (distinct({"enum": INTEGERS}), INTEGERS),
    "a range": (distinct({"type": "integer", "minimum": 1, "maximum": 120}, minItems=50), range(1, 121)),
    "parts of objects": (
        distinct(pair({"enum": WORDS[:15]})),
        [{"k": k, "z": z} for k in WORDS[:15] for z in (3, 4)],
    ),
}


def spellings(value):
    """Those that the test's vocabulary can write."""
    parts = json.dumps(value, ensure_ascii=False, separators=(",", ":")).split("é")
    rows = itertools.product(["é", "\\u00e9"], repeat=len(parts) - 1)
    return ["".join(map("".join, zip(parts, [*row, ""], strict=True))).encode() for row in rows]


def can_go_on(text, left, due):
    """From the start of an item, with these values left, of which so many must come."""
    for value, texts in left.items():
        others = len(left) > 1
        for own in texts:
            if own.startswith(text) or (text == own + b"]" and due <= 1):
                return True
            if others and text.startswith(own + b","):
                rest = {each: left[each] for each in left if each != value}
                return can_go_on(text[len(own) + 1 :], rest, due - 1)
    return False


@pytest.mark.parametrize("name", CASES)
def test_a_token_is_allowed_exactly_if_it_leads_to_a_value_that_is_left(name):
    rng, (schema, values) = random.Random(name), CASES[name]
    left = {number: spellings(value) for number, value in enumerate(values)}
    items = [(number, rng.choice(left[number])) for number in rng.sample(list(left), len(left))]
    whole = b"[" + b",".join(text for _, text in items) + b"]"
    starts = rng.choices(range(1, len(whole)), k=60)
    slices = {whole[start : start + rng.randint(2, 6)] for start in starts}
    vocabulary = toy(*sorted({*slices, *(bytes([byte]) for byte in whole)}))
    tokens = text_tokens(vocabulary)
    ids = {text: token for token, text in tokens.items()}
    index = compile_json_index(schema, vocabulary, whitespace="")
    matchers = index.matcher(), index.matcher(10**5)
    assert all(matcher.advance(ids[b"["]) for matcher in matchers)
    for count, (number, item) in enumerate(items):
        due, text = schema.get("minItems", 0) - count, item + (b"," if len(left) > 1 else b"]")
        for place in range(len(text)):
            if (count or place) and place > len(text) - 22:
                expected = [token for token in tokens if can_go_on(text[:place] + tokens[token], left, due)]
                assert [allowed(matcher, vocabulary) for matcher in matchers] == [expected] * 2, text[:place]
                assert [token for token in tokens if matchers[0].validate([token])] == expected
            assert all(matcher.advance(ids[text[place : place + 1]]) for matcher in matchers)
        del left[number]
    assert all(matcher.is_accepting() for matcher in matchers)


def test_a_value_is_refused_only_where_it_repeats_in_both_of_two_nested_arrays():
    words = [first + second for first in "abcde" for second in "abcde"]
    vocabulary = toy(*'[],"abcde', *words, 'b"', 'b"]', 'b"]]')
    ids = {text.decode(): token for token, text in text_tokens(vocabulary).items()}
    pairs = distinct({"enum": words}, minItems=2, maxItems=2)
    matcher = compile_json_index(distinct(pairs), vocabulary, whitespace="").matcher()
    used = [word for word in words if word[0] in "bc" or word == "db"]
    text = "[" + "".join(f'["aa","{word}"],' for word in used) + '["aa","'
    assert all(matcher.advance(ids[character]) for character in text)
    left = {*words, "a", "d", "e"} - {*used, "aa"}
    assert allowed(matcher, vocabulary) == sorted(ids[word] for word in left)


def test_a_used_value_stays_allowed_where_another_branch_lets_it_repeat():
    vocabulary = toy(*'[],"0123456789')
    values = [str(number) for number in range(100, 140)]
    schema = {"anyOf": [distinct({"enum": values}), {"type": "array", "items": {"enum": values[:2]}}]}
    ids = {text.decode(): token for token, text in text_tokens(vocabulary).items()}
    index = compile_json_index(schema, vocabulary, whitespace="")
    for text, digits in ('["100","101","10', "0123456789"), ('["100","102","10', "13456789"):
        matcher = index.matcher()
        assert all(matcher.advance(ids[character]) for character in text)
        assert allowed(matcher, vocabulary) == [ids[digit] for digit in digits]


def allowed_after(schema, text, limits=None):
    index = compile_json_index(schema, BYTES, whitespace="", limits=limits)
    return bytes(index.allowed_tokens(engine_of(index).after_bytes(text.encode())).tolist())


def test_a_search_among_long_strings_finds_the_last_value_or_names_its_limit():
    first, second = ("é" * 1500 + last for last in "ab")
    schema, start = distinct({"enum": [first, second, *range(10)]}), f'[0,1,2,3,4,5,6,7,8,9,"{first}"'
    assert allowed_after(schema, start) == b",]"
    assert allowed_after(schema, f'{start},"{second}"') == b"]"
    with pytest.raises(LimitError, match="max_step_work=10000 "):
        allowed_after(schema, start, Limits(max_step_work=10_000))


def test_large_objects_are_used_up_in_any_order_of_their_members():
    rng, keys = random.Random("orders"), [f"k{number}" for number in range(20)]
    left = [dict.fromkeys(keys, 0) | {key: 1} for key in keys[8:]]
    index = compile_json_index(distinct({"enum": left}), BYTES, whitespace="")
    matcher = index.matcher(10**4)
    assert matcher.advance(ord("["))
    for value in rng.sample(left, len(left)):
        members = rng.sample(list(value.items()), len(value))
        for count, (key, digit) in enumerate(members):
            assert all(map(matcher.advance, f'{"," if count else "{"}"{key}":'.encode()))
            digits = {each[key] for each in left if each.items() >= set(members[:count])}
            assert allowed(matcher, BYTES) == sorted(ord(str(each)) for each in digits)
            assert matcher.advance(ord(str(digit)))
        left.remove(value)
        assert matcher.advance(ord("}")) and bytes(allowed(matcher, BYTES)) == (b",]" if left else b"]")
        assert matcher.advance(ord("," if left else "]"))


def test_a_value_that_is_much_longer_than_the_used_one_is_found_far_down():
    item, short, long = {"enum": ["a", "b" * 300]}, '"a"', f'"{"b" * 300}"'
    for _ in range(17):
        item, short, long = (
            {"type": "array", "items": item, "minItems": 1, "maxItems": 1},
            f"[{short}]",
            f"[{long}]",
        )
    assert allowed_after(distinct(item), f"[{short}") == b",]"
    assert allowed_after(distinct(item), f"[{short},{long}") == b"]"
