"""Schemas in the cache and on the command line."""

import json
import sys
from pathlib import Path

import pytest

from tests.cache.support import TOY, entry_files, run
from tests.cli.support import refusal, tokendex
from tokendex import IndexCache, compile_json_index
from tokendex.cli import options
from tokendex.cli.inputs import manifest
from tokendex.frontends.schema import SchemaOptions
from tokendex.index import schema_source

ONE = "one/tokenizer.json"
PROPERTIES = {"name": {"enum": ["Zoë", "Al"]}, "tags": {"type": "array", "items": {"type": "integer"}}}
PERSON = {"type": "object", "properties": PROPERTIES, "required": ["name", "tags"]}
TEXT = json.dumps(PERSON, indent=2, ensure_ascii=False)
OPTIONS = {
    "whitespace": "",
    "key_order": "any",
    "additional_properties": True,
    "max_depth": 0,
    "max_length": 9,
    "max_items": 3,
    "max_digits": 2,
    "ignore": ["uniqueItems", "format"],
    "nullable": True,
}
MODELS = """
import typing

import pydantic

print("importing")

class Order(pydantic.BaseModel):
    paid: bool

Orders, Maybe, Answer = list[Order], Order | None, typing.Literal["yes", "no"]
Count, ADAPTER = typing.NewType("Count", int), pydantic.TypeAdapter(Order)

SETTINGS, WORDS, TEXT, ORDER = {"password": "s3cret"}, ["s3cret"], '{"s3cret": 1}', Order(paid=True)
"""


@pytest.fixture
def schemas(project, monkeypatch):
    Path("person.json").write_text(TEXT, "utf-8")
    Path("shop_models.py").write_text(MODELS)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("shop_models", None)


def test_indentation_does_not_change_the_key_and_order_and_options_do(project):
    cache = IndexCache()
    index = cache.get_json_index(PERSON, TOY)
    assert index.to_bytes() == compile_json_index(PERSON, TOY).to_bytes()
    assert cache.get_json_index(TEXT, TOY, max_digits=None) is index
    cache.get_json_index(PERSON | {"properties": dict(reversed(PROPERTIES.items()))}, TOY)
    cache.get_json_index(PERSON, TOY, max_digits=2)
    assert cache.stats.misses == 3


def test_a_hit_in_another_process_does_not_translate_the_schema(project):
    script = f"""
        from tokendex import get_json_index
        get_json_index({PERSON!r}, TOY)
        report("tokendex.frontends.schema.translate" in sys.modules)
    """
    assert [run(script, PYTHONHASHSEED=seed)[0] for seed in (1, 2)] == [True, False]


def test_every_schema_option_has_a_flag_and_a_key_in_the_manifest():
    names = SchemaOptions.__annotations__.keys()
    assert options._SCHEMA_OPTIONS.keys() == manifest._SCHEMA_OPTIONS.keys() == names
    assert {*OPTIONS, "documents"} == names


@pytest.mark.parametrize("way", ["manifest", "options"])
def test_warm_makes_the_key_that_a_processor_asks_for(schemas, way):
    from tokendex.processors import JSONLogitsProcessor

    lines = "".join(f"{name} = {json.dumps(value)}\n" for name, value in OPTIONS.items())
    table = f"[schema.person]\nsource = 'person.json'\nleading_space = true\n{lines}"
    Path("m.toml").write_text(f"tokenizers = ['{ONE}']\n{table}")
    flags = f"--tokenizer {ONE} --schema person.json --leading-space --whitespace= --additional-properties "
    flags += "--max-depth 0 --max-length 9 --max-items 3 --max-digits 2 --ignore format --ignore uniqueItems"
    flags += " --key-order any --nullable"
    done = tokendex("warm", *(["m.toml"] if way == "manifest" else flags.split()))
    assert done.status == 0, done
    server = IndexCache()
    JSONLogitsProcessor(PERSON, ONE, leading_space=True, cache=server, **OPTIONS)
    assert (server.stats.disk_hits, server.stats.misses) == (1, 0)


def test_files_and_models_are_found_beside_the_manifest_and_can_be_rebuilt(schemas, project, monkeypatch):
    table = "[schema]\nperson = 'person.json'\norder = 'shop_models:Order'"
    Path("m.toml").write_text(f"tokenizers = ['{ONE}']\n{table}")
    monkeypatch.chdir("two")
    assert tokendex("warm", "../m.toml", "--jobs", 2, "--json").json["compiled"] == 2
    server = IndexCache()
    for schema in PERSON, sys.modules["shop_models"].Order:
        server.get_json_index(schema, project / ONE)
    assert server.stats.disk_hits == 2
    assert tokendex("verify", "--rebuild").status == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_schema_file_reads_the_same_however_it_is_saved(schemas, encoding):
    Path("person.json").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    (miss,) = tokendex("check", "--tokenizer", ONE, "--schema", "person.json", "--json").json["missed"]
    assert miss["pattern"] == schema_source(PERSON).text


def test_a_miss_says_that_a_schema_or_its_options_changed(schemas):
    arguments = ["--tokenizer", ONE, "--schema", "person.json"]
    tokendex("warm", *arguments)
    assert "options changed" in tokendex("check", *arguments, "--max-digits", 3).out
    Path("person.json").write_text(TEXT.replace("integer", "number"), "utf-8")
    assert "pattern changed" in tokendex("check", *arguments).out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\r\n"type": "string",\r\n}', "bad.json, line "),
        ('{\n"type": "string"\n"title": ""}', "bad.json, line 3, column 1"),
        ("", "bad.json, line 1"),
        ('{"type": "strng"}', "strng"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["comma", "no comma", "empty", "bad type", "deep"],
)
def test_a_faulty_schema_is_refused_with_its_place(schemas, text, message):
    Path("bad.json").write_bytes(text.encode("utf-16"))
    assert message in refusal("warm", "--tokenizer", ONE, "--schema", "bad.json")


@pytest.mark.parametrize("name", ["absent.json", "absent_module:Order", "json:Absent", "json:decoder"])
def test_a_schema_that_cannot_be_found_is_refused_by_name(schemas, name):
    assert name in refusal("warm", "--tokenizer", ONE, "--schema", name)


@pytest.mark.parametrize("name", ["Orders", "Maybe", "Answer", "Count", "ADAPTER"])
def test_any_type_that_pydantic_takes_can_be_named(schemas, name):
    assert tokendex("warm", "--tokenizer", ONE, "--schema", f"shop_models:{name}").status == 0
    server = IndexCache()
    server.get_json_index(getattr(sys.modules["shop_models"], name), ONE)
    assert server.stats.disk_hits == 1


@pytest.mark.parametrize("name", ["SETTINGS", "WORDS", "TEXT", "ORDER"])
def test_what_is_no_type_is_neither_stored_nor_printed(schemas, name):
    done = tokendex("warm", "--tokenizer", ONE, "--schema", f"shop_models:{name}", "--json")
    assert (done.status, entry_files("cache")) == (2, [])
    assert "not a Pydantic model" in done.err
    assert "s3cret" not in done.out + done.err


def test_an_error_names_its_entry_however_short_the_name(schemas):
    Path("m.toml").write_text(f"tokenizers = ['{ONE}']\nschema.a = 'absent.json'")
    assert refusal("warm", "m.toml").startswith("Error: a: Cannot read")


def test_paths_start_from_where_the_manifest_really_lies(schemas, project):
    Path("two/m.toml").write_text(f"tokenizers = ['../{ONE}']\nschema.person = '../person.json'")
    Path("elsewhere").mkdir()
    Path("elsewhere/person.json").write_text("true")
    Path("elsewhere/link").symlink_to(project / "two")
    done = tokendex("warm", "elsewhere/link/m.toml", "--json")
    assert [entry["pattern"] for entry in done.json["entries"]] == [schema_source(PERSON).text]


def test_warm_and_show_tell_of_a_likely_mistake_on_a_hit_as_on_a_miss(schemas):
    Path("word.json").write_text(json.dumps({"type": "string", "max_length": 5}))
    arguments = ["--tokenizer", ONE, "--schema", "word.json"]
    for _ in range(2):
        done = tokendex("warm", *arguments)
        (line,) = done.err.splitlines()
        assert done.status == 0 and line.startswith("Warning: word.json") and "'maxLength'" in line
    assert "'maxLength'" in tokendex("show", *arguments).out


@pytest.mark.parametrize(
    ("flags", "verdicts"),
    [([], [True, False]), (["--nullable"], [True, True]), (["--no-nullable"], [False, False])],
)
def test_nullable_has_a_flag_for_each_way(schemas, flags, verdicts):
    drafts = {}, {"$schema": "http://json-schema.org/draft-07/schema#"}
    for draft, verdict in zip(drafts, verdicts, strict=True):
        Path("due.json").write_text(json.dumps({"type": "string", "nullable": True, **draft}))
        done = tokendex(
            "show", "--tokenizer", ONE, "--schema", "due.json", "--text", "null", "--json", *flags
        )
        assert (done.json["text"]["verdict"] == "match") == verdict
