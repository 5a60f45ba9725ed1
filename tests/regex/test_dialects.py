"""A regex in another dialect is read as its author meant, or refused by name."""

import json
import random
import re
import warnings

import pytest

from tests.oracles import BYTES, accepts
from tests.regex.test_matches_re import assert_agrees, strings
from tokendex import PatternError, SchemaError, compile_index, compile_json_index
from tokendex.frontends.regex import may_be_foreign


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        ("(?<year>[0-9]{4})-(?'month'[0-9]{2})", "2031-04", "31-04"),
        (r"[\u{4e00}-\u{9fff}]{2}", "東京", "ab"),
        (r"\x{1F600}\u{e9}{2}", "😀éé", "😀é"),
        (r"(?i:[\x{e0}-\x{e9}\e])", "É", "e"),
        (r"\Q1+[a].\E+b", "1+[a]..b", "11a.b"),
        (r"a\Q\E{2}(\Q(\\E)", "aa(\\", "a(\\"),
        (r"\e\cJ\z", "\x1b\n", "ecJ"),
    ],
)
def test_a_construct_with_one_clear_meaning_has_it(pattern, good, bad):
    index = compile_index(pattern, BYTES)
    assert accepts(index, good) and not accepts(index, bad)
    index = compile_json_index({"type": "string", "pattern": f"^{pattern}$"}, BYTES)
    assert [accepts(index, json.dumps(text, ensure_ascii=False)) for text in (good, bad)] == [True, False]


MISREAD = [
    ("[[:digit:]]{2}", r"POSIX class \[:digit:\].*Write \[0-9\]"),
    ("[^_[:^space:]-]", r"POSIX class \[:\^space:\].*Write \[\^ "),
    ("[+-[:alpha:]]", "POSIX class"),
    ("[:alpha:]+", r"POSIX class \[:alpha:\]"),
    ("[[:<:]]a", "POSIX class"),
    ("[[=e=]]", r"POSIX's \[=e=\]"),
    ("[a[.hyphen.]]", r"POSIX's \[.hyphen.\]"),
    ("[a-z&&[^aeiou]]", "set operation &&"),
    (r"[\p{L}&&\p{Lu}]", "set operation &&"),
    ("[a-z--b]", "set operation --"),
    ("[a-c~~b-d]", "set operation ~~"),
    ("[a-z[0-9]]", "class inside a class"),
    ("[[a-z]x[[a-z][0-9]]", "class inside a class"),
    ("[A-Z-[AEIOU]]", "class inside a class"),
    (r"\d{1, 3}", "count with spaces"),
    ("a{ 2 }", "count with spaces"),
    (r"[0-9]-[0-9]\{3\}", "as grep writes it"),
    (r"\d\{1,3\}", "as grep writes it"),
    (r"\b{start}a", r"boundary \\b\{start\}"),
    ("/^[a-z]+$/", "/.../flags"),
    ("/yes/i", "/.../flags"),
    ("/^a|b/i", "/.../flags"),
    (r"/[a-z]+\/\d/gi", "/.../flags"),
]
MISREAD_BY_PYTHON = [
    ("[^]*[a-z]", r"JavaScript's \[\^\]"),
    (r"a|\ud83d\ude00", "surrogate pair"),
    (r"a|[\ud800-\udbff][\udc00-\udfff]", "surrogate pair"),
]
UNCLEAR = [
    (r"[\w--\d]", "set operation --"),
    (r"\h+", r"whether \\h is a space or a hex digit"),
    (r"a\R", r"line ends of \\R"),
    (r"\X", "grapheme"),
    (r"a\Kb", r"\\K only moves"),
    (r"[\Q]\E]", r"\\Q...\\E"),
    (r"(?<n>a)\k<n>", "back reference"),
    (r"\((?R)?\)", "call of a group"),
    ("(a)(?1)", "call of a group"),
]


@pytest.mark.parametrize(("pattern", "words"), MISREAD + MISREAD_BY_PYTHON + UNCLEAR)
def test_a_regex_that_would_be_misread_is_refused_by_name(pattern, words):
    with pytest.raises(PatternError, match=words):
        compile_index(pattern, BYTES)


@pytest.mark.parametrize(("pattern", "words"), MISREAD + UNCLEAR)
def test_a_pattern_that_would_be_misread_is_refused_by_name(pattern, words):
    with pytest.raises(SchemaError, match=f"'pattern' at #/properties/a.*{words}"):
        compile_json_index({"properties": {"a": {"pattern": pattern}}}, BYTES)


@pytest.mark.parametrize(
    "name",
    [
        "alnum",
        "alpha",
        "ascii",
        "blank",
        "cntrl",
        "digit",
        "graph",
        "lower",
        "print",
        "punct",
        "space",
        "upper",
        "word",
        "xdigit",
    ],
)
def test_the_remedy_for_a_posix_class_is_that_class(name):
    import regex

    with pytest.raises(PatternError) as caught:
        compile_index(f"[[:{name}:]]", BYTES)
    remedy, every = re.search("Write (.*) for its", str(caught.value))[1], "".join(map(chr, range(128)))
    assert re.findall(remedy, every) == regex.findall(f"(?a)[[:{name}:]]", every)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "pattern",
    [
        *("[[]", "[[]]", "[][]", "[^][]", "[[(]a[])]", r"\[[^[]*]", r"\[[^[\]]*]", r"\[[^]]*\]", "[^]*[]"),
        *("[&&]", "[a&&]", "[$&&*]", "[+--]", "[!--a]", "[--a]", "[a-z--]", "[a||b]", "[:a:]", "[[:]"),
        *("/a/", "/[a-z]+/", r"/\w+/img", "/a/[a-z]/i", r"/a\$/", "{1, 2}", r"a\{1\}", r"\]\{1\}"),
        *(r"[^\ud800-\udbff\udc00-\udfff]", "(?x) a # [[:alpha:]] a{1, 2}", "(?#[[:alpha:]])a"),
    ],
)
def test_what_only_looks_foreign_is_read_as_re_reads_it(pattern):
    assert_agrees(pattern, [*strings("a[]&-/:", 3), pattern, "/a/img", "/a/i", "/a$/", "a{1}", "]{1}"])


def test_the_text_alone_tells_which_regexes_that_re_takes_may_be_refused():
    assert all(may_be_foreign(pattern) for pattern, _ in MISREAD + MISREAD_BY_PYTHON)
    assert not any(map(may_be_foreign, [r"\[[a-z]+\]", "[a-z][0-9]{1,3}", "/api/[a-z]+", r"a\{1\}", "[+--]"]))
    pieces = [
        *"[[[]]^a-/$ *\\",
        "[:word:]",
        "&&",
        "--",
        "{1",
        "}",
        r"\{1\}",
        r"\d",
        "/i",
        r"\ud83d",
        r"\ude00",
    ]
    rng, refused = random.Random(0), 0
    for _ in range(6000):
        pattern = "".join(rng.choices(pieces, k=rng.randint(2, 7)))
        if not may_be_foreign(pattern) or refused < 50:
            try:
                with warnings.catch_warnings(action="ignore"):
                    re.compile(pattern)
                compile_index(pattern, BYTES)
            except re.error:
                pass
            except PatternError as error:
                is_foreign = "misread" in str(error) or "slashes" in str(error)
                assert may_be_foreign(pattern) or not is_foreign, pattern
                refused += is_foreign
    assert refused >= 50
