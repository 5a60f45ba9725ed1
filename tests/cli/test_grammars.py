"""Grammars and structures in every command."""

import json
import re
from pathlib import Path

import pytest

from tests.cli.support import refusal, save_tokenizer, tokendex
from tests.cli.test_show import edges_of, show
from tests.processors.toys import too_ambiguous
from tokendex import IndexCache, Vocabulary

SUM = 'root ::= term ("+" term)*\nterm ::= [0-9] | "(" root ")"\n'
CALL = 'start: <end> /[ab]{1,40}/ "!<eos>"\n'
PLACE = {"type": "object", "properties": {"a": {"$ref": "urn:flag"}, "b": {"type": "null"}}}
TURN = {
    "type": "structural_tag",
    "format": {
        "type": "tag",
        "begin": "<end>",
        "content": {"type": "json_schema", "json_schema": PLACE},
        "end": ".",
    },
}
MANIFEST = """\
tokenizers = ["./one/tokenizer.json"]

[grammar]
sum = "rules/sum.gbnf"
call = "rules/call.LARK"
other = { source = "rules/other.ebnf", syntax = "gbnf" }

[structure]
turn = { source = "turn.json", key_order = "any", documents = { "urn:flag" = "flag.json" } }
"""
FILES = {
    "tokendex.toml": MANIFEST,
    "rules/sum.gbnf": SUM,
    "rules/call.LARK": CALL,
    "rules/other.ebnf": 'root ::= "é"\n',
    "turn.json": json.dumps(TURN, indent=1),
    "flag.json": '{"type": "boolean"}',
}
TURN_OPTIONS = "--structure", "turn.json", "--documents", "urn:flag=flag.json", "--key-order", "any"


def save(encoding="utf-8", newline="\n"):
    Path("rules").mkdir(exist_ok=True)
    for name, text in FILES.items():
        Path(name).write_text(text, encoding, newline=newline)


@pytest.fixture(autouse=True)
def files(project):
    save()


@pytest.mark.parametrize("jobs", [1, 2])
def test_what_a_manifest_warms_is_what_a_request_asks_for(project, jobs):
    assert tokendex("check", "tokendex.toml").status == 1
    assert tokendex("warm", "tokendex.toml", "--jobs", jobs, "--json").json["compiled"] == 4
    assert tokendex("check", "tokendex.toml").status == 0
    cache, tokenizer = IndexCache(project / "cache"), "one/tokenizer.json"
    cache.get_grammar_index(SUM, tokenizer)
    cache.get_grammar_index(CALL, tokenizer, "lark")
    cache.get_structure_index(TURN, tokenizer, key_order="any", documents={"urn:flag": {"type": "boolean"}})
    assert (cache.stats.disk_hits, cache.stats.misses) == (3, 0)
    assert len(list(project.rglob("*.part"))) == 1  # The structure's schema, for the next that has it.
    grammar = "--grammar", "rules/other.ebnf", "--syntax", "gbnf"
    assert tokendex("check", "--tokenizer", tokenizer, *grammar, *TURN_OPTIONS).status == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_that_windows_saved_have_the_same_keys(encoding):
    tokendex("warm", "tokendex.toml", "--jobs", 1)
    save(encoding, "\r\n")
    assert tokendex("check", "tokendex.toml").status == 0


def test_the_other_commands_take_their_entries(monkeypatch):
    monkeypatch.setenv("TOKENDEX_LOG", "run.log")
    tokendex("warm", "tokendex.toml", "--jobs", 1)
    monkeypatch.delenv("TOKENDEX_LOG")
    missed = tokendex("check", "--log", "run.log", "--json").json["missed"]
    listed = tokendex("list", "--json").json["entries"]
    for entries in missed, listed:
        assert sorted(entry["kind"] for entry in entries) == ["grammar"] * 3 + ["structure"]
    assert len(tokendex("list").out.splitlines()) == 5
    assert tokendex("stats", "--json").json["entries"] == 4
    assert tokendex("export", "bundle").status == tokendex("clear").status == 0
    assert tokendex("import", "bundle", "--json").json["entries"] == 4
    assert tokendex("verify", "--rebuild").status == tokendex("check", "tokendex.toml").status == 0
    Path("rules/sum.gbnf").write_text(SUM.replace("+", "-"))
    assert "miss  sum for ./one/tokenizer.json: pattern changed" in tokendex("check", "tokendex.toml").out
    assert tokendex("prune", "--tokenizer", "one/tokenizer.json", "--json").json["entries"] == 4


@pytest.mark.parametrize(
    ("flag", "name", "text", "place"),
    [
        ("--grammar", "rules/sum.gbnf", 'root ::= "a"\n  | missing', "line 2, column 5"),
        ("--grammar", "rules/call.LARK", 'start: "a"\nb: (', "line 2"),
        ("--structure", "turn.json", '{\n"type" 1}', "line 2, column 8"),
        (
            "--structure",
            "turn.json",
            FILES["turn.json"].replace('"null"', '"nil"'),
            "#/format/content/json_schema",
        ),
    ],
)
def test_an_error_names_the_file_and_the_place(flag, name, text, place):
    Path(name).write_text(text)
    alone = "--tokenizer", "one/tokenizer.json", *(TURN_OPTIONS if flag == "--structure" else (flag, name))
    for command in ("warm", "tokendex.toml", "--jobs", 1), ("warm", *alone), ("show", *alone):
        line = refusal(*command)
        assert (line.count(name), place in line) == (1, True), line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--grammar", "rules/other.ebnf"], "ends in neither .gbnf nor .lark"),
        (["--grammar", "absent.gbnf"], "Cannot read absent.gbnf"),
        (["--regex", "a", "--syntax", "lark"], "--syntax applies only to --grammar"),
        (["--grammar", "rules/sum.gbnf", "--nullable"], "applies only to --schema or --structure"),
        (["--structure", "turn.json", "--leading-space"], "applies only to --regex or --schema"),
    ],
)
def test_options_that_do_not_fit_are_refused(arguments, message):
    assert message in refusal("warm", "--tokenizer", "one/tokenizer.json", *arguments)


def test_a_manifest_with_an_unknown_syntax_is_refused():
    Path("tokendex.toml").write_text(MANIFEST.replace('syntax = "gbnf"', 'syntax = "ebnf"'))
    assert """'syntax' in grammar.other must be "gbnf" or "lark\"""" in refusal("warm", "tokendex.toml")


def test_a_recursive_grammar_is_drawn_small_and_followed_to_any_depth():
    report = show("--grammar", "rules/sum.gbnf", "--text", "(" * 200 + "1+2" + ")" * 200, "--json").json
    assert (report["text"]["verdict"], len(report["samples"])) == ("match", 3)
    for sample in report["samples"]:
        assert isinstance(eval(sample), int)
    assert len(edges_of("--grammar", "rules/sum.gbnf")) < 20


def test_a_grammar_too_ambiguous_to_search_is_shown_as_far_as_time_allows(monkeypatch):
    monkeypatch.setattr("tokendex.cli.inspection.deadline._SECONDS", 0.3)
    Path("hard.gbnf").write_text('root ::= root root root | root root | "a" root "b" | [abc]')
    done = show("--grammar", "hard.gbnf", "--dot", "graph.dot", "--text", "abcabc")
    assert done.status == 0
    assert 'label="more"' in Path("graph.dot").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_rebuild_that_runs_out_of_work_or_time_vouches_for_nothing(project, monkeypatch):
    def problems():
        done = tokendex("verify", "--rebuild", "--json")
        assert (done.status, tokendex("verify").status) == (1, 0)
        return done.out

    vocabulary = Vocabulary([b"<eos>", b"a", b"b", b"1", b"b" * 500, b"a" * 20], [0])
    cache = IndexCache(project / "cache")
    cache.get_grammar_index(too_ambiguous("b" * 2000), vocabulary)
    assert "Its masks could not all be compared. " in problems()
    cache.clear()
    cache.get_index("a+", vocabulary)
    monkeypatch.setattr("tokendex.cache.admin.audit._MOST_SECONDS", -1)
    assert "Its masks could not all be compared within" in problems()


def test_special_tokens_are_shown_and_read_by_their_text():
    def trace(text):
        found = show("--grammar", "rules/call.LARK", "--text", text, "--json").json["text"]
        return found["verdict"], found["position"], found["next_characters"], found["next_special_tokens"]

    samples = show("--grammar", "rules/call.LARK", "--json").json["samples"]
    assert [bool(re.fullmatch("<end>[ab]+!<eos>", sample)) for sample in samples] == [True] * 3
    assert trace(samples[0])[0] == "match"
    assert trace("<en") == ("mismatch", 0, "", ["<end>"])
    assert trace("<end>a!") == ("unfinished", 7, "<", ["<eos>"])
    assert show("--grammar", "rules/call.LARK", "--text", "<end>a!").out.endswith("next: <, or «<eos>»\n")
    labels = {label for _, _, label, _ in edges_of("--grammar", "rules/call.LARK")}
    assert {"«<end>»", "«<eos>»", "after 39 rounds"} <= labels


def test_many_special_tokens_are_counted():
    save_tokenizer("one", special=[f"<{number}>" for number in range(9)])
    Path("any.lark").write_text("start: <[258-266]>")
    assert show("--grammar", "any.lark", "--text", "").out.endswith(
        "«<0>», or «<1>», or «<2>», or «6 more»\n"
    )


def test_a_structure_is_shown_with_its_schema_options():
    report = show(*TURN_OPTIONS, "--text", '<end>{"b": null, "a": true}.', "--json").json
    assert report["text"]["verdict"] == "match"
    assert all(re.fullmatch(r"<end>\{.*\}\.", sample, re.DOTALL) for sample in report["samples"])
    assert len(edges_of(*TURN_OPTIONS)) < 200


def test_special_tokens_keep_their_ids_where_the_tokenizer_lacks_characters():
    Path("mask.lark").write_text('start: <[32099]> "a" | "{"')
    arguments = "show", "--tokenizer", "google-t5/t5-small", "--grammar", "mask.lark", "--json", "--text"
    verdicts = [tokendex(*arguments, text).json["text"]["verdict"] for text in ("<extra_id_0>a", "{")]
    assert verdicts == ["match", "unspellable"]
