"""`warm --log`."""

import json
import shutil
from pathlib import Path

import interegular
import pytest

from tests.cache.support import tiers
from tests.cli.support import refusal, save_tokenizer, tokendex
from tokendex import IndexCache

ONE, TWO = "one/tokenizer.json", "two/tokenizer.json"
SCHEMA = {"type": "array", "items": {"$ref": "flag.json"}}
TAG = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": SCHEMA}}
OPTIONS = {"documents": {"flag.json": {"type": "boolean"}}, "whitespace": ""}
WARM = "warm", "--log", "run.log", "--jobs", 1


def serve(tokenizer=ONE, eos=None, **settings):
    """Asks for one source of each kind."""
    cache = IndexCache(**settings)
    cache.get_index("yes|no", tokenizer, eos_token_ids=eos)
    cache.get_index(interegular.parse_pattern("a+").to_fsm(), tokenizer, eos_token_ids=eos)
    cache.get_json_index(SCHEMA, tokenizer, eos_token_ids=eos, **OPTIONS)
    cache.get_grammar_index('start: "a"+', tokenizer, "lark", eos_token_ids=eos)
    cache.get_structure_index(TAG, tokenizer, eos_token_ids=eos, **OPTIONS)
    return tiers(cache.stats)


def edit_log(**fields):
    record = json.loads(Path("run.log").read_text().splitlines()[0])
    Path("run.log").write_text(json.dumps(record | fields))


@pytest.fixture(autouse=True)
def yesterday(project):
    serve(directory="yesterday", log="run.log")


def test_every_kind_of_source_hits_on_a_new_machine():
    serve(TWO, directory="yesterday", log="other.log")
    report = tokendex(*WARM, "--log", "other.log", "--log", "run.log", "--json").json
    assert (report["compiled"], report["hit"], report["errors"]) == (10, 0, [])
    assert serve(ONE) == serve(TWO) == (0, 5, 0, 0)


def test_the_vocabulary_is_the_cache_s_own_where_the_tokenizer_is_gone():
    shutil.rmtree("one")
    assert "--tokenizer" in refusal(*WARM)
    report = tokendex(*WARM, "--cache-dir", "yesterday", "--json").json
    assert (report["hit"], {entry["tokenizer"] for entry in report["entries"]}) == (5, {ONE})


def test_a_tokenizer_that_differs_from_the_logged_one_is_not_taken_for_it():
    serve(eos=[256, 257], directory="yesterday", log="eos.log")
    assert "differs in its EOS" in refusal("warm", "--log", "eos.log")
    assert tokendex("warm", "--log", "eos.log", "--tokenizer", ONE, "--eos", 256, "--eos", 257).status == 0
    assert serve(eos=[256, 257]) == (0, 5, 0, 0)
    save_tokenizer("one", "maybe")
    assert "differs in its vocabulary" in refusal(*WARM)


def test_a_given_tokenizer_takes_the_place_of_the_logged_one():
    assert tokendex(*WARM, "--tokenizer", TWO, "--json").json["compiled"] == 5
    assert serve(TWO) == (0, 5, 0, 0)


def test_a_manifest_is_warmed_beside_it_and_nothing_twice():
    report = tokendex(*WARM, "tokendex.toml", "--json").json
    assert (report["compiled"], report["hit"]) == (4 + 5 - 1, 0)


def test_a_schema_that_the_first_release_logged_is_warmed_under_its_present_key():
    schema = {"title": "Flag", "type": "boolean"}
    edit_log(compiler="1", source=["schema", json.dumps(schema), '{"max_depth":2}'])
    assert tokendex(*WARM).status == 0
    server = IndexCache()
    server.get_json_index(schema, ONE, max_depth=2)
    assert server.stats.disk_hits == 1


def test_a_damaged_line_is_named_and_the_rest_is_warmed():
    with open("run.log", "a") as log:
        log.write('{"version": 1, "proc')
    assert "run.log, line 6" in refusal(*WARM)
    assert serve() == (0, 5, 0, 0)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"source": ["sketch", "a", "{}"]}, "Upgrade"),
        ({"source": ["schema", "{}", "[]"], "compiler": "1"}, "no schema takes"),
        ({"source": ["schema", "{}", '{"mood": 1}'], "compiler": "9"}, "no schema option 'mood'"),
        ({"fingerprint": "../one"}, "differs in its fingerprint"),
    ],
)
def test_a_look_up_that_cannot_be_warmed_is_named(fields, words):
    edit_log(**fields)
    assert words in refusal(*WARM)


def test_a_log_that_is_missing_or_empty_is_named():
    Path("run.log").write_text("")
    assert "holds no look-ups" in refusal(*WARM)
    assert "Cannot read gone.log" in refusal("warm", "--log", "gone.log")
