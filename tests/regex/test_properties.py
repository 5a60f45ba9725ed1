"""The tables come from the `regex` package, so the oracles are others: `unicodedata` and an ECMA engine."""

import importlib.metadata
import re
import subprocess
import sys
import unicodedata

import pytest
import regress

from tests.oracles import BYTES, accepts
from tokendex import compile_index
from tokendex.index import regex_source, schema_source

# Their properties have stood for many versions of Unicode.
SAMPLE = "aZ1_ -$\n\xa0éÉßмМσ٣中々あーア한אก\u0301\u200d\ufe0f⿰Ⅷ😀𝒜\U0010ffff"


def matched(pattern, texts=SAMPLE):
    index = compile_index(pattern, BYTES)
    return "".join(text for text in texts if accepts(index, text))


@pytest.mark.parametrize(
    "name",
    [
        *("Lu", "Letter", "gc=Nd", "General_Category=Mark", "LC", "Any", "ASCII", "Assigned"),
        *("Script=Cyrillic", "sc=Hani", "sc=Common", "scx=Hira", "Script_Extensions=Katakana"),
        *("Alphabetic", "Emoji", "White_Space", "Uppercase", "IDC", "VS", "Ideographic"),
    ],
)
def test_a_property_and_its_opposite_agree_with_an_ecma_engine(name):
    for form in r"\p{%s}", r"\P{%s}|a", r"[\p{%s}-]", r"[^\P{%s}a]":
        engine = regress.Regex(form % name, "u")
        assert matched(form % name) == "".join(char for char in SAMPLE if engine.find(char))


@pytest.mark.parametrize("code", ["L", "Lu", "N", "P", "Sc", "Z"])
def test_a_category_agrees_with_unicodedata(code):
    assert matched(rf"\p{{{code}}}") == "".join(c for c in SAMPLE if unicodedata.category(c).startswith(code))


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"\p{Han}", "中々"),
        (r"\p{cyrillic}", "мМ"),
        (r"\p{ script = old-italic }|a", "a"),
        (r"\p{Block=Hiragana}", "あ"),
        (r"\pN", "1٣Ⅷ"),
        (r"(?=\p{L&})\p{Greek}|(?=\p{L&})\p{Han}", "σ"),
        (r"(?a)\p{Han}", "中々"),
    ],
)
def test_the_spellings_of_other_engines_work(pattern, expected):
    assert matched(pattern) == expected


@pytest.mark.parametrize(
    ("pattern", "listed"),
    [
        (r"\p{Lu}", "[AÉKS]"),
        (r"\P{Lu}", "[^AÉKS]"),
        (r"[^\p{Lu}1]", "[^AÉKS1]"),
        (r"[\p{Han}k]", "[中k]"),
        (r"[^\p{Han}k]", "[^中k]"),
        (r"[^\p{Han}]", "[^中]"),
        (r"[^\P{Lu}]", "[AÉKS]"),
    ],
)
def test_ignoring_case_treats_a_property_as_the_class_of_its_members(pattern, listed):
    texts = "aAéÉkK\u212aſ1-中"
    assert matched(f"(?i){pattern}", texts) == "".join(re.findall(listed, texts, re.IGNORECASE))


def test_the_version_of_the_tables_is_in_the_key_of_a_property():
    release = f"regex {importlib.metadata.version('regex')}"
    for pattern in r"\p{Han}", r"\\\P{L}", r"(?x)\pL # a letter":
        assert release in regex_source(pattern).unicode_version
    for pattern in r"\p{Han}", "(?i)é":
        assert release in schema_source({"pattern": pattern}).unicode_version


@pytest.mark.parametrize("pattern", [r"C:\\path", r"\\p{2}", r"(?#\p{L})a", r"(?x)a # not \p{L}", r"(?i)\w"])
def test_a_regex_that_re_takes_has_only_the_interpreters_version(pattern):
    assert regex_source(pattern).unicode_version == unicodedata.unidata_version


def test_a_schema_has_the_interpreters_version_only_if_it_may_read_its_tables():
    for pattern in r"(?u)\w", r"(?su:\d)":
        assert schema_source({"pattern": pattern}).unicode_version == unicodedata.unidata_version
    assert schema_source({}, whitespace=r"\s*").unicode_version == unicodedata.unidata_version
    assert not schema_source({"pattern": r"\d\w\s"}).unicode_version


def test_the_key_of_a_property_builds_no_table_and_reads_no_metadata():
    script = r"""
import sys
from tokendex.index import regex_source
version = regex_source(r"\p{Han}").unicode_version
print(version, {"importlib.metadata", "tokendex.frontends.regex.properties"} & set(sys.modules))
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == regex_source(r"\p{Han}").unicode_version + " set()"
