"""By default, a value may be laid out and escaped as the usual serialisers do it."""

import json
import random

import pytest

from tests.oracles import accepts
from tests.schema.support import check, compiled, random_texts

INTEGERS = {"type": "array", "items": {"type": "integer"}}
SCHEMA = {
    "type": "object",
    "properties": {
        "tags": INTEGERS | {"uniqueItems": True},
        "pair": {"prefixItems": [{"type": "string"}, {"const": {"a": [1, {}], "b": []}}]},
        "free": {},
        "kid": {"$ref": "#"},
    },
    "required": ["tags"],
}
VALUE = {
    "tags": [1, 2],
    "pair": ["a", {"a": [1, {}], "b": []}],
    "free": {"x": [[], [None]]},
    "kid": {"tags": []},
}


@pytest.mark.parametrize("indent", [None, 0, 1, 2, 3, 4, 8, "\t"])
@pytest.mark.parametrize("separators", [None, (",", ":")])
def test_every_usual_indent_is_allowed(indent, separators):
    deep = VALUE
    for _ in range(14):
        deep = {"kid": deep, "tags": []}
    check(
        SCHEMA, [json.dumps(value, indent=indent, separators=separators).encode() for value in (VALUE, deep)]
    )


def test_a_gap_has_a_bound():
    def gapped(gap):
        return [text.replace(b"_", gap) for text in (b"[_1]", b"[1,_2]", b"[1_]", b"[_]")]

    reject = [text for gap in (b"\n" + b" " * 161, b"\n\n", b"  ", b"\n \n") for text in gapped(gap)]
    check(INTEGERS, gapped(b"\n" + b" " * 160), [*reject, b"\n[]", b"[]\n"])
    check(INTEGERS, gapped(b" "), gapped(b"\n"), whitespace=" ?")


@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_a_key_a_constant_and_a_pattern_take_escapes_beyond_ascii(ensure_ascii):
    schema = {"properties": {"città": {"enum": ["東京", "大阪", "😀"]}, "ß": {"pattern": "^[а-я😀-😎]+$"}}}
    accept, reject = (
        [{"città": "大阪", "ß": "да😎"}, {"città": "😀"}],
        [{"città": "😁"}, {"ß": "😏"}, {"ß": "é"}],
    )
    check(
        schema,
        *(
            [json.dumps(value, ensure_ascii=ensure_ascii).encode() for value in each]
            for each in (accept, reject)
        ),
    )


def test_an_escape_is_allowed_exactly_for_the_characters_of_a_class():
    rng = random.Random(0)
    edges = [
        0x80,
        0xFF,
        0x1000,
        0xD7FF,
        0xE000,
        0xFFFF,
        0x10000,
        0x103FF,
        0x10400,
        0x14000,
        0x50000,
        0x10FFFF,
    ]
    codes = sorted(
        {code for edge in edges for code in (edge - 1, edge, edge + 1) if 0x80 <= code <= 0x10FFFF}
    )
    codes = [code for code in codes if not 0xD800 <= code < 0xE000]
    for _ in range(40):
        a, b, c, d = sorted(rng.sample(codes, 4))
        index = compiled({"type": "string", "pattern": f"^[{chr(a)}-{chr(b)}{chr(c)}-{chr(d)}]$"})
        for text in [*(json.dumps(chr(code)) for code in codes), *random_texts(index, rng, 10)]:
            code = ord(json.loads(text))
            assert accepts(index, text) == (a <= code <= b or c <= code <= d), (a, b, c, d, text)
            assert not 0xD800 <= code < 0xE000


def test_a_whole_number_among_fractions_may_have_a_point():
    check({"enum": [1, 1.5, 10**30]}, [b"1", b"1.0", b"1.5"], [b"1.1", b"1" + b"0" * 30 + b".0"])
    check({"enum": [1, 1.5], "type": "integer"}, [b"1"], [b"1.0", b"1.5"])


def test_a_regex_may_have_the_usual_counts_and_ranges():
    good, backwards = [r"\d{16,19}", r"\d{20,30}", r"\d{40,64}", "[а-я]+"], [r"\d{19,16}", r"\d{64,40}"]
    check({"type": "string", "format": "regex"}, good, backwards)
