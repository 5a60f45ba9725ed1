"""A manifest's globs, and `show` by a manifest's names."""

from pathlib import Path

import pytest

from tests.cli.support import refusal, tokendex

ONE, TWO = "one/tokenizer.json", "two/tokenizer.json"
FILES = {
    "api/a.json": '{"const": [1]}',
    "api/v2/b.json": '{"const": [2]}',
    "api/folder.json/notes.txt": "",
    "odd[1].json": '{"const": 3}',
    "rules/c.gbnf": 'root ::= "c"',
    "rules/d.lark": 'start: "d"',
    "turn.json": '{"type": "structural_tag", "format": {"type": "const_string", "value": "e"}}',
    "m.toml": f"""
        tokenizers = ["../{ONE}", {{ name = "../{TWO}", eos_token_ids = [256, 257] }}]
        regex = {{ odd = '[*]', empty = '' }}
        schema = {{ api = {{ source = "api/**/*.json", whitespace = "" }}, odd = "odd[1].json" }}
        grammar.rules = "rules/*"
        structure.turns = "tur?.json"
    """,
}
MANIFEST = "[app]/m.toml"  # The folder's own name is no glob.


@pytest.fixture(autouse=True)
def files(project):
    for name, text in FILES.items():
        Path("[app]", name).parent.mkdir(parents=True, exist_ok=True)
        Path("[app]", name).write_text(text)


def shown(*arguments):
    return tokendex("show", MANIFEST, *arguments, "--json").json


def test_a_glob_is_an_entry_for_each_file_with_the_same_options():
    entries = tokendex("warm", MANIFEST, "--jobs", 1, "--json").json["entries"][:8]
    assert [entry["name"] for entry in entries] == [
        *("odd", "empty", "api/a.json", "api/v2/b.json", "odd"),
        *("rules/c.gbnf", "rules/d.lark", "turns/turn.json"),
    ]
    assert [entry["options"] for entry in entries[2:4]] == [{"whitespace": ""}] * 2
    assert tokendex("check", MANIFEST).status == 0
    Path("[app]/api/new.json").write_text("{}")
    assert "miss  api/new.json" in tokendex("check", MANIFEST).out


def test_a_glob_that_matches_nothing_is_named_and_stops_nothing_else():
    Path("[app]/turn.json").unlink()
    assert "turns: No file matches" in refusal("warm", MANIFEST, "--jobs", 1)
    assert tokendex("check", MANIFEST, "--json").json["misses"] == 0


@pytest.mark.parametrize(
    ("name", "sample"),
    [("api/v2/b.json", "[2]"), ("rules/d.lark", "d"), ("regex.odd", "*"), ("schema.odd", "3")],
)
def test_show_takes_a_name(name, sample):
    assert shown(name)["samples"] == [sample]


def test_show_takes_the_first_tokenizer_or_the_one_that_is_named_with_its_eos():
    assert f"for ../{ONE}" in tokendex("show", MANIFEST, "empty").err
    choices = (
        [],
        ["--tokenizer", f"../{TWO}"],
        ["--tokenizer", TWO],
        ["--tokenizer", f"../{TWO}", "--eos", 256],
    )
    reports = [shown("empty", *choice) for choice in choices]
    assert [(each["tokens"], each["first_tokens"]) for each in reports] == [
        (259, 1),
        (260, 2),
        (260, 1),
        (260, 1),
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Its names are odd, empty, api/a.json"),
        (["emtpy"], "Did you mean 'empty'?"),
        (["odd"], "regex.odd or schema.odd"),
        (["empty", "--regex", "a"], "either a manifest"),
    ],
)
def test_show_says_what_to_name(arguments, words):
    assert words in refusal("show", MANIFEST, *arguments)
