import datetime
import ipaddress
import json
import random
import re
import uuid
from itertools import product

import idna
import pytest
import regress

from tests.oracles import accepts, random_pattern
from tests.schema.support import check, compiled, random_texts, refused


def string(**keywords):
    return {"type": "string", **keywords}


def test_free_text_has_every_spelling_but_no_lone_surrogate():
    accept = [rb'"a\n\"\\\/\u00e9"', "é😀", rb'"\ud83d\ude00"']
    check(string(), accept, reject=[b'"a\tb"', rb'"\x41"', rb'"\ud83d"', rb'"\ude00a"'])


def test_lengths_count_code_points():
    check(string(minLength=2, maxLength=2), ["é😀", "\n\t"], ["\n", rb'"\ud83d\ude00"', "abc"])


@pytest.mark.parametrize(
    "keywords",
    [
        {"minLength": 2000, "maxLength": 5000},
        {"pattern": "^.{2000,5000}$"},
        {"pattern": "^(a|bc)+$", "minLength": 2000, "maxLength": 5000},
        {"pattern": "a", "not": {"anyOf": [{"maxLength": 1999}, {"minLength": 5001}]}},
        {"pattern": "a", "maxLength": 5000, "anyOf": [{"minLength": 2000}, {"maxLength": 3}]},
        {"format": "uri-reference", "minLength": 2000, "maxLength": 5000},
    ],
)
def test_large_lengths_are_exact(keywords):
    assert not check(string(**keywords), ["a" * 2000, "a" * 5000], ["a" * 1999, "a" * 5001]).notes


def test_the_opposite_of_a_huge_bound_is_kept():
    schema = string(**{"not": {"minLength": 2, "maxLength": 10**4}})
    assert not check(schema, ["a", "a" * 10_001], ["aa", "a" * 10_000]).notes


def test_the_length_of_an_extra_key_is_exact():
    names = {"anyOf": [{"maxLength": 3000, "pattern": "^a"}, {"maxLength": 1}]}
    schema = {"properties": {"aa": {"type": "null"}}, "propertyNames": names}
    accept, reject = [{"a" * 3000: 1}, {"b": 1}], [{"a" * 3001: 1}, {"bb": 1}, {"aa": 1}]
    assert not check(schema, accept, reject, additional_properties=True).notes


def test_max_length_narrows_a_larger_bound_and_nothing_else():
    index = check(string(maxLength=2**31), ["a" * 1500], ["a" * 1501], max_length=1500)
    assert index.notes == ["'maxLength' at #: narrowed to 1500; set max_length to change that."]
    check(string(pattern="^.{2,65535}$"), ["a" * 9], ["a" * 10], max_length=9)
    assert not check(string(), ["a" * 10], max_length=9).notes


def test_a_short_length_tames_a_pattern_with_a_huge_automaton():
    schema = string(pattern="^[01]*1[01]{28}$|^a+$", maxLength=9)
    assert not check(schema, ["a" * 9], ["a" * 10, "1" * 29]).notes


def test_a_long_length_beside_a_huge_automaton_is_narrowed_with_a_note():
    schema = string(pattern="^(?:a+|b{400}[01]*1[01]{28})$", maxLength=5000)
    assert "'maxLength' at #: narrowed to 300" in check(schema, ["a" * 300], ["a" * 301]).notes[0]


def test_a_bounded_uri_may_have_an_ipv6_host():
    check(string(format="uri", maxLength=12), ["http://[::1]"], ["http://[::1]/"])


def test_what_the_schema_needs_wins_over_max_length():
    check(string(minLength=12, maxLength=99), ["a" * 12], ["a" * 13], max_length=5)
    check(string(pattern="^a{8}", maxLength=20), ["a" * 8], ["a" * 21], max_length=5)


@pytest.mark.parametrize(
    ("pattern", "accept", "reject"),
    [
        ("[0-9]", ["a1b", "\n1"], ["ab"]),
        ("^x|y$", ["xq", "qy"], ["qq", "qx", "y\n"]),
        ("(^a$)|(^b+$)", ["a", "bb"], ["ab", "a\n"]),
        ("^a.b$", ['a"b', "a\\b", "a😀b"], [b'"a"b"', "a\nb", "a\rb", "a\u2028b"]),
        (r"^\d\w$", ["1a"], ["٣a", "1é"]),
        (r"^\s\S$", ["\ufeffa", "\xa0\x85"], ["\x1ca", " \u2003"]),
        (r"^\p{Lu}\p{Letter}+\P{L}$", ["Éa1"], ["éa1", "A11", "Aaa"]),
        (r"^[^]\cJ[\w-.]$", ["\n\n-", "a\n."], ["a\n,"]),
        (r"^\u{1F600}\ud83d\ude00$", ["😀😀"], ["😀"]),
        (r"^(?<year>\d{4})(?!0)", ["2024", "20241"], ["20240"]),
        (r"^(?=.*[A-Z])(?=.*\d).{3,}$", ["aA1"], ["aaa", "A1"]),
        (r"^[^]]+[]a][^][]$", ["a]b", "bab"], ["]]b", "a]["]),
        ("^(?:a|[]b[c])$", ["a"], ["b", "c", "]"]),
        (r"\bcat\b", ["a cat.", "écat"], ["cats"]),
        (r"(?i)^ab[^c]$", ["ABd"], ["abC"]),
        ("^(?i)(yes|né)$", ["Yes", "NÉ"], ["ayes", "ne"]),
        (r"\Aa{2\z", ["a{2"], ["aa"]),
    ],
)
def test_patterns_follow_ecma_262(pattern, accept, reject):
    check(string(pattern=pattern), accept, reject)
    check(string(**{"not": {"pattern": pattern}}), [text for text in reject if isinstance(text, str)], accept)


@pytest.mark.parametrize("pattern", [r"(a)\1", "(?<=ab)c", r"\p{Script=L}", "a{,3}", "(", r"\h", "[b-a]"])
def test_a_pattern_that_cannot_be_enforced_is_refused_by_place(pattern):
    refused({"properties": {"a": {"pattern": pattern}}}, "'pattern' at #/properties/a", "ignore=")


def test_pattern_format_and_length_hold_together():
    schema = string(format="email", pattern=r"\.org$", maxLength=9)
    check(schema, ["a@b.org"], ["a@b.com", "abcd@b.org", "b.org"])


LONGEST_HOST = ".".join(["a" * 63] * 4)[:253]
FORMATS = {
    "date": (
        ["2024-02-29", "2000-02-29", "0001-01-01"],
        ["2023-02-29", "1900-02-29", "0000-01-01", "2024-04-31"],
    ),
    "time": (["08:30:06Z", "23:20:50.52-08:00"], ["12:00:00", "24:00:00Z", "23:59:60Z"]),
    "date-time": (["1963-06-19T08:30:06.283185Z"], ["1990-02-31T15:59:59Z", "1963-06-19 08:30:06Z"]),
    "duration": (["P4DT12H30M5S", "P2W"], ["P", "PT1D", "P1Y2D", "PT0.5S"]),
    "uuid": (["2EB8AA08-aa98-11EA-B4AA-73B441D16380"], ["2eb8aa08aa9811eab4aa73b441d16380"]),
    "email": (
        ["te~st.x@ex-ample.com", "root@localhost", f"reply+{'0f' * 28}@xn--bcher-kva.de"],
        ["a..b@c.de", "a@c", "@c.de", "a@-c.de", "a b@c.de"],
    ),
    "hostname": (
        ["www.example.com", "a--b", "1host", LONGEST_HOST],
        ["", "a.", LONGEST_HOST + "a", "-a", "a_b", "a" * 64, "xn--X"],
    ),
    "ipv4": (["192.168.0.1"], ["256.1.1.1", "01.1.1.1", "1.1.1"]),
    "ipv6": (
        ["::", "1:d6::42", "::ffff:192.168.0.1", "1:2:3:4:5:6:7::"],
        ["1::2::3", "12345::", "1:2:3:4:5:6:7"],
    ),
    "uri": (["http://u:p@[::1]:80/a%20?b#c", "urn:a:b"], ["/a", "http://a b", "http://a/%6G", "http://a:b/"]),
    "uri-reference": (["", "//a/b", "./a:b", "#c"], ["1:b", "\\a", "é"]),
    "iri": (["http://ƒøø.ßår/?∂=π"], ["âππ"]),
    "iri-reference": (["âππ"], ["#ƒ\\m"]),
    "uri-template": (["a/{b:1}{?c,d*}", "a'b"], ["{a", "{}", "{a:0}"]),
    "json-pointer": (["", "/a~0/~1"], ["a", "/~"]),
    "relative-json-pointer": (["0#", "12/a"], ["/a", "01"]),
    "regex": (
        [r"^([a-z])+\s{2,}$", r"^(?=.*[0-9])\b[a-z\-']{2,30}$", r"(((\d{10,15})))[^2-7é]"],
        ["^(abc]", "a**", r"\a", "a{3,2}", "(?=a)*", r"\b+"],
    ),
    "idn-email": (["a@b.cd", "josé@bücher.de", "실례@실례.테스트"], ["a"]),
    "idn-hostname": (["a.bc", "bücher.de", "www.пример.рф", "例え.jp"], ["-a", "ü" * 60]),
}
PARSERS = {
    "date": datetime.date.fromisoformat,
    "date-time": lambda text: datetime.datetime.fromisoformat(text.upper()),
    "uuid": uuid.UUID,
    "hostname": idna.encode,
    "idn-hostname": idna.encode,
    "ipv4": ipaddress.IPv4Address,
    "ipv6": ipaddress.IPv6Address,
    "regex": re.compile,
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_takes_valid_texts_and_no_others(name):
    check(string(format=name), *FORMATS[name])
    if name not in ("regex", "uri-template"):
        check({"type": ["string", "null"], "not": string(format=name)}, [None], FORMATS[name][0])


@pytest.mark.parametrize("name", PARSERS)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_standard_library_parses_what_a_format_admits(name):
    texts = list(random_texts(compiled(string(format=name)), random.Random(0), 150))
    assert len(texts) > 100
    for text in texts:
        PARSERS[name](json.loads(text))


def test_an_ecma_engine_takes_what_the_regex_format_admits():
    texts = list(map(json.loads, random_texts(compiled(string(format="regex")), random.Random(1), 200)))
    assert len([regress.Regex(text, "u") for text in texts]) > 100


def test_a_choice_that_max_length_leaves_out_is_named():
    schema = string(anyOf=[{"minLength": 50}, {"pattern": "^a$"}])
    note = check(schema, ["a"], ["b" * 50], max_length=9).notes[0]
    assert note.startswith("'minLength' at #/anyOf/0") and "set max_length" in note


def test_the_last_day_of_february_follows_the_calendar():
    index = compiled(string(format="date"))
    for year in range(1, 2500):
        is_leap = (datetime.date(year, 3, 1) - datetime.timedelta(1)).day == 29
        assert accepts(index, f'"{year:04}-02-29"') == is_leap


def test_the_opposite_of_a_narrowed_format_leaves_out_what_the_format_does():
    check(string(**{"not": {"format": "time"}}), ["noon"], ["23:59:60Z", "08:30:06.0123456789Z"])
    check(string(**{"not": {"format": "email"}}), ["a"], ['"a b"@c.de'])


def test_an_unknown_format_is_an_annotation():
    check(string(format="colour"), ["x"], [1])


def test_random_patterns_find_what_re_finds_in_ascii():
    rng = random.Random(0)
    texts = ["".join(chars) for length in range(5) for chars in product("ab ", repeat=length)]
    for _ in range(150):
        parts = [
            random_pattern(rng, ["a", "b", ".", r"\s", "[^a]"], 2, assertions=["^", "$", r"\b"]) for _ in "ab"
        ]
        pattern = rng.choice(["{}|{}", "^{}{}", "{}{}$", "^{}$|{}"]).format(*parts)
        index = compiled({"type": ["string", "null"], "pattern": pattern})
        found = [text for text in texts if accepts(index, f'"{text}"')]
        assert found == [text for text in texts if re.search(pattern, text)], pattern


def test_ignoring_case_covers_the_letters_that_fold_to_ascii():
    check(string(**{"not": {"pattern": "(?i)^k$"}}), ["a"], ["K", "\u212a"])
    check(string(pattern=r"^(?i:[\W])$"), ["-", "é"], ["s", "ſ", "K", "\u212a"])
    check(string(pattern=r"^(?i:[^\W])$"), ["s", "ſ", "K", "\u212a"], ["-", "é"])


def test_a_pattern_knows_scripts_and_properties():
    check(string(pattern=r"^\p{Script=Cyrillic}+\P{Emoji}$"), ["мирa"], ["мир😀", "aa"])


@pytest.mark.parametrize(
    ("flags", "atoms", "alphabet"),
    [
        ("m", ["a", ".", r"\s", "[^a]", r"\r", r"\n"], "a\n\r\u2028\u2029\x85"),
        ("i", ["s", "K", "ſ", r"\w", r"\W", r"[^\w]", "[^k]", r"\S"], "sSſk\u212a-é"),
        ("i", ["é", "[ς]", "[^Σ]", "ẞ", "i", "ı", "[İ-ı]", "[^à-ÿ]"], "éÉσςΣßẞiIİı"),
        ("i", [r"\p{Lu}", r"\P{Lu}", r"[^\p{Ll}]", r"[^\P{Lu}]", r"\p{ASCII}", r"\P{ASCII}"], "aAéÉſ1中"),
    ],
)
def test_random_patterns_with_a_flag_find_what_an_ecma_engine_finds(flags, atoms, alphabet):
    rng = random.Random(0)
    texts = ["".join(chars) for length in range(3) for chars in product(alphabet, repeat=length)]
    patterns = [random_pattern(rng, atoms, 1, assertions=["^", "$", r"\b", r"\B"]) for _ in range(40)]
    for pattern in [*[f"^{atom}$" for atom in atoms], *[f"^(?:{each})$" for each in patterns], *patterns]:
        engine = regress.Regex(pattern, flags + "u")
        index = compiled({"type": ["string", "null"], "pattern": f"(?{flags}:{pattern})"})
        found = [text for text in texts if accepts(index, json.dumps(text, ensure_ascii=False))]
        assert found == [text for text in texts if engine.find(text)], pattern


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"format": "email", "minLength": 255}, "more than 254 characters"),
        ({"format": "hostname", "pattern": "^xn--"}, "Punycode"),
        ({"format": "date", "pattern": "^0000"}, "year 0"),
        ({"format": "time", "pattern": ":60Z"}, "leap seconds"),
        ({"format": "uri", "pattern": r"\[v"}, "future IP"),
        ({"pattern": "@", "not": {"format": "email"}}, "its negation"),
    ],
)
def test_a_narrowed_format_that_leaves_no_string_is_named(keywords, cause):
    refused(string(**keywords), "Nothing satisfies", "'format' at #", cause)
    assert cause in " ".join(compiled({"properties": {"optional": string(**keywords)}}).notes)


def test_a_format_gets_no_note_for_what_is_rare():
    assert not compiled(string(format="email", minLength=10)).notes
