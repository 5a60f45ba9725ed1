"""Schemas that lie in several files."""

import json
from pathlib import Path

import pytest

from tests.cli.support import refusal, tokendex
from tokendex import IndexCache

ONE = "one/tokenizer.json"
TRIP = {"type": "object", "properties": {"to": {"$ref": "parts/place.json#/$defs/City"}}, "required": ["to"]}
DOCUMENTS = {
    "parts/place.json": {
        "$defs": {"City": {"$ref": "../../my%20names.json"}, "Unused": {"$ref": "gone.json"}}
    },
    "../my names.json": {"enum": ["Rome", "Zürich"]},
}
ARGUMENTS = ["--tokenizer", ONE, "--schema", "api/trip.json"]


def save(path, value, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(value, ensure_ascii=False), encoding)


def verdict(text, *more):
    return tokendex("show", *ARGUMENTS, *more, "--text", text, "--json").json["text"]["verdict"]


@pytest.fixture(autouse=True)
def files(project):
    save("api/trip.json", TRIP)
    for name, document in DOCUMENTS.items():
        save(f"api/{name}", document, "utf-16")


def test_a_relative_reference_starts_from_the_file_that_holds_it():
    assert [verdict(f'{{"to": "{city}"}}') for city in ("Zürich", "Lima")] == ["match", "mismatch"]


def test_a_server_that_passes_the_same_documents_hits(project, monkeypatch):
    Path("m.toml").write_text(f"tokenizers = ['{ONE}']\nschema.trip = 'api/trip.json'")
    monkeypatch.chdir("two")
    assert tokendex("warm", "../m.toml").status == 0
    server = IndexCache()
    server.get_json_index(TRIP, project / ONE, documents=DOCUMENTS)
    assert (server.stats.disk_hits, server.stats.misses) == (1, 0)


def test_an_entry_holds_its_documents_and_an_edit_to_one_is_a_miss():
    tokendex("warm", *ARGUMENTS)
    save("my names.json", DOCUMENTS["../my names.json"] | {"description": "Cities."})
    assert tokendex("check", *ARGUMENTS).status == 0
    save("my names.json", {"enum": ["Lima"]})
    assert "options changed" in tokendex("check", *ARGUMENTS).out
    Path("my names.json").unlink()
    assert tokendex("verify", "--rebuild").status == 0


def test_files_may_refer_to_each_other_whatever_their_ids():
    save(
        "api/trip.json",
        {"$id": "https://example.invalid/v1/trip.json", "type": "array", "items": {"$ref": "leg.json"}},
    )
    save("api/leg.json", {"anyOf": [{"type": "null"}, {"$ref": "trip.json"}]})
    assert [verdict(text) for text in ("[[[null]]]", "[[[1]]]")] == ["match", "mismatch"]


def test_a_file_is_named_for_an_absolute_uri_and_brings_its_neighbours():
    uri = "https://example.invalid/v1/parts/place.json"
    save("api/trip.json", {"$ref": f"{uri}#/$defs/City"})
    assert f"--documents {uri}=FILE" in refusal("warm", *ARGUMENTS)
    assert verdict('"Rome"', "--documents", f"{uri}=api/parts/place.json") == "match"
    entry = f"source = 'api/trip.json'\ndocuments = {{ '{uri}' = 'api/parts/place.json' }}"
    Path("m.toml").write_text(f"tokenizers = ['{ONE}']\n[schema.trip]\n{entry}")
    assert tokendex("check", "m.toml").status == 0


def test_a_file_that_is_missing_or_damaged_is_named():
    Path("my names.json").write_text('{\n"enum": [,]}')
    assert "my names.json, line 2" in refusal("warm", *ARGUMENTS)
    Path("my names.json").unlink()
    line = refusal("warm", *ARGUMENTS)
    assert "'$ref' at parts/place.json#/$defs/City" in line and "no such file" in line


@pytest.mark.parametrize(
    ("given", "words"),
    [("place.json", "URI=FILE"), ("urn:a=", "URI=FILE"), ("urn:a=gone.json", "Cannot read gone.json")],
)
def test_a_bad_flag_is_refused(given, words):
    assert words in refusal("warm", *ARGUMENTS, "--documents", given)


@pytest.mark.parametrize("documents", ["['a.json']", "{ a.json = 'a.json' }", "{ a = 1 }"])
def test_a_bad_table_is_refused(documents):
    Path("m.toml").write_text(
        f"tokenizers = ['{ONE}']\nschema.a = {{ source = 'a', documents = {documents} }}"
    )
    assert "'documents' in schema.a must be a table of files" in refusal("warm", "m.toml")


def test_a_structure_s_schemas_reach_files_as_a_schema_does(project):
    turn = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": TRIP}}
    save("api/turn.json", turn)
    arguments = "warm", "--tokenizer", ONE, "--structure", "api/turn.json"
    assert tokendex(*arguments).status == 0
    server = IndexCache()
    server.get_structure_index(turn, project / ONE, documents=DOCUMENTS)
    assert (server.stats.disk_hits, server.stats.misses) == (1, 0)
    Path("api/parts/place.json").unlink()
    assert "'$ref' at #/format/json_schema/properties/to" in refusal(*arguments)


@pytest.mark.parametrize("flag", ["--schema", "--structure", "--grammar"])
def test_a_vast_file_is_refused_unread(flag):
    with open("vast.gbnf", "wb") as file:
        file.truncate(50_000_000)
    assert "vast.gbnf is longer than the limit, 32 MiB" in refusal(
        "warm", "--tokenizer", ONE, flag, "vast.gbnf"
    )
