"""A type's pattern means what Pydantic takes it to mean. Pydantic is the oracle."""

import json
import random
import re
from itertools import product
from typing import Annotated

import pydantic_core
import pytest
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from tests.oracles import accepts
from tests.schema.support import check, compiled, refused
from tokendex.index import schema_source


def text(pattern):
    return Annotated[str, Field(pattern=pattern)]


def strings(alphabet, longest):
    return ["".join(chars) for length in range(longest + 1) for chars in product(alphabet, repeat=length)]


def assert_agrees(adapter, texts, pattern):
    index = compiled(adapter)
    found = [each for each in texts if accepts(index, json.dumps(each, ensure_ascii=False))]
    assert found == list(filter(adapter.validator.isinstance_python, texts)), pattern
    assert not index.notes


def assert_random_patterns_agree(make, texts, count):
    rng, tried = random.Random(0), 0
    while tried < count:
        pattern = make(rng)
        try:
            adapter = TypeAdapter(text(pattern) | None)
        except pydantic_core.SchemaError:
            continue
        assert_agrees(adapter, texts, pattern)
        tried += 1


def test_classes_follow_unicode():
    check(text(r"^\w+$"), ["é", "мир_1", "e\u0301"], ["a-", "²"])
    check(text(r"^\d[[:alpha:]]$"), ["٣a"], ["1é", "1:", "1a]"])


@pytest.mark.parametrize(
    "pattern",
    [
        r"\w",
        r"\W",
        r"\d",
        r"\s",
        r"\pL",
        r"\P{Greek}",
        r"\p{scx:Han}",
        r"\p{Cn}",
        r"(?i)\p{Lu}",
        "(?i)[^à-ӿ]",
    ],
)
def test_a_class_has_pydantics_members_whatever_its_version_of_unicode(pattern):
    codes = [*range(0x600), *range(0x600, 0xD800, 23), *range(0xE000, 0x34000, 47), 0x10FFFF]
    assert_agrees(TypeAdapter(text(f"^(?:{pattern})$")), list(map(chr, codes)), pattern)


def test_every_posix_class_agrees():
    names = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"
    for name in names.split():
        for pattern in f"^[[:{name}:]]$", f"(?i)^[[:^{name}:]]$":
            assert_agrees(TypeAdapter(text(pattern)), [*map(chr, range(0x100)), "ſ"], pattern)


def test_random_classes_agree():
    pieces = [*"abcK[]^-- &~:#\n", "&&", "--", "~~", "a-c", "[^b]", "[:upper:]", r"\d", r"\-", r"\x{62}", "é"]

    def make(rng):
        members = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        return f"{rng.choice(['', '(?i)', '(?x)'])}^[{members}]$"

    assert_random_patterns_agree(make, [*"abcBkK\u212a[]^-&~: #\n1éÉ", "a]", "]]", ""], 400)


def test_random_syntax_agrees():
    pieces = [*"aab()|*+?.^$ #\n}]", "(?:", "(?i)", "(?x)", "(?-i)", "(?s:", "(?U)", "(?<n>", "(?P<m.0>"]
    pieces += ["{2}", "{ 0, 1 }", "{1,}", r"\x61", r"\u{41}", r"\U00000062", r"\ ", r"\z", r"\A", "\xa0"]

    def make(rng):
        return rng.choice(["{}", "^(?:{})$"]).format("".join(rng.choices(pieces, k=rng.randint(1, 7))))

    assert_random_patterns_agree(make, [*strings("aAb \n", 2), "aaa", "aaaa", "#", "}", "\xa0"], 400)


@pytest.mark.parametrize(
    ("flags", "pieces", "alphabet"),
    [
        (["", "(?m)", "(?R)", "(?mR)"], ["^", "$", "^", "$", ".", r"\r", r"\n", "a"], "a\r\n\u2028"),
        (
            ["", "(?-u)", "(?i)"],
            [r"\b", r"\B", r"\<", r"\>", "a", "-", "k", "^", "$"]
            + [rf"\b{{{edge}}}" for edge in ("start", "end", "start-half", "end-half")],
            "a-é\u212a",
        ),
    ],
)
def test_random_assertions_agree(flags, pieces, alphabet):
    def make(rng):
        return rng.choice(flags) + "".join(rng.choices(pieces, k=rng.randint(1, 4)))

    assert_random_patterns_agree(make, strings(alphabet, 3), 100)


@pytest.mark.parametrize(
    "pattern", [r"^\w+$", r"(?<!a)b\Z", r"\bé", "^[a[]$", re.compile("^é .$", re.I | re.X)]
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_pythons_engine_is_followed_where_pydantic_uses_it(pattern):
    config = ConfigDict(regex_engine="python-re") if isinstance(pattern, str) else None
    assert_agrees(TypeAdapter(text(pattern), config=config), strings("abéÉ²[\n", 3), pattern)


def test_each_model_has_its_own_engine():
    class Inner(BaseModel, regex_engine="python-re"):
        a: text(r"^\w$")

    class Outer(BaseModel):
        inner: Inner
        b: text(r"^\w$")

    good, bad = {"inner": {"a": "²"}, "b": "\u0301"}, {"inner": {"a": "\u0301"}, "b": "a"}
    assert Outer.model_validate(good) and not Outer.__pydantic_validator__.isinstance_python(bad)
    check(Outer, [good], [bad, {"inner": {"a": "a"}, "b": "²"}])


def test_the_keys_of_a_dict_follow_the_dialect():
    check(dict[text(r"^\w+$"), int], [{"é": 1}], [{"-": 1}, {"é": "a"}])


def test_a_refusal_gives_the_position_in_the_types_own_pattern():
    refused(text(re.compile(r"(a)\1")), "back reference", "position 3")


def test_pydantics_version_is_in_the_key_only_where_its_tables_may_be_read():
    assert pydantic_core.__version__ in schema_source(text(r"\w")).unicode_version
    assert not schema_source(text("[a-z]")).unicode_version
