"""A cache that release 0.1 filled: `entry-1.zip` has its entries for two regexes and two schemas."""

import json
import shutil
from pathlib import Path

import pytest

from tests.cache.support import FIXTURES, PHONE, entry_files, masks_on_walks, tiers, unpack
from tests.cli.support import tokendex
from tokendex import IndexCache, Vocabulary, compile_index
from tokendex.cache.entry import pack_entry, read_entry
from tokendex.cache.stores.shared import open_store

ONE = "one/tokenizer.json"
REGEXES = PHONE, "(?:yes|é)+"
TREE = {"type": "array", "items": {"$ref": "#"}}  # That release narrowed its depth.
ANSWER = {"enum": ["yes", "no"]}
PLAN = "--tokenizer", ONE, "--regex", REGEXES[0], "--regex", REGEXES[1]


@pytest.fixture
def old(project):
    """The bytes of each of its entries, which lie in the default cache."""
    unpack("entry-1.zip", "cache")
    entries = {path: path.read_bytes() for path in entry_files("cache")}
    assert [data[:8] for data in entries.values()] == [b"TDXENTR1"] * 4
    return entries


@pytest.fixture
def shared(old, monkeypatch):
    """A shared store that has them, and no directory that does."""
    store = open_store("diskcache://shared", 60)
    for path, data in old.items():
        store.put(path.name, data)
    shutil.rmtree("cache")
    monkeypatch.setenv("TOKENDEX_SHARED", "diskcache://shared")
    monkeypatch.setenv("TOKENDEX_SHARED_TIMEOUT", "60")
    return store


def tiers_of_regexes(folder="cache"):
    cache = IndexCache(folder)
    for regex in REGEXES:
        assert masks_on_walks(cache.get_index(regex, ONE)) == masks_on_walks(compile_index(regex, ONE))
    return tiers(cache.stats)


def test_its_regexes_hit_from_the_directory_and_nothing_is_rewritten(old):
    assert tokendex("check", *PLAN).status == 0
    assert tiers_of_regexes() == (0, 2, 0, 0)
    assert {path: path.read_bytes() for path in entry_files("cache")} == old


def test_its_regexes_hit_from_a_shared_store_and_are_kept_as_they_are(old, shared):
    assert tokendex("check", *PLAN).status == 0
    assert [tiers_of_regexes(), tiers_of_regexes()] == [(0, 0, 2, 0), (0, 2, 0, 0)]
    assert [path.read_bytes() == old[path] for path in entry_files("cache")] == [True, True]


def test_warm_adds_a_new_entry_beside_each_old_one(old):
    files = {path: path.stat().st_ino for path in old}
    report = tokendex("warm", *PLAN, "--jobs", 1, "--json").json
    added = set(entry_files("cache")) - old.keys()
    assert (report["hit"], {entry["key"] for entry in report["entries"]}) == (
        2,
        {path.name for path in added},
    )
    assert [read_entry(path.name, path.read_bytes()).is_warmed for path in added] == [True, True]
    assert {path: path.stat().st_ino for path in old} == files
    assert IndexCache().get_index(PHONE, ONE).to_bytes() == compile_index(PHONE, ONE).to_bytes()
    assert tokendex("verify", "--rebuild").status == 0


def test_warm_adds_a_new_entry_to_a_shared_store_too(old, shared):
    entries = tokendex("warm", *PLAN, "--jobs", 2, "--json").json["entries"]
    assert [read_entry(each["key"], shared.get(each["key"])).is_warmed for each in entries] == [True] * 2
    assert {path: shared.get(path.name) for path in old} == old


def test_its_schemas_miss_and_check_says_why(old):
    Path("tree.json").write_text(json.dumps(TREE))
    (miss,) = tokendex("check", "--tokenizer", ONE, "--schema", "tree.json", "--json").json["missed"]
    assert miss["changed"] == ["compiler"]
    cache = IndexCache()
    for schema in TREE, ANSWER:
        assert cache.get_json_index(schema, ONE).notes == []
    assert (cache.stats.misses, len(entry_files("cache"))) == (2, 6)
    assert {path: path.read_bytes() for path in old} == old


def test_all_its_entries_list_verify_export_and_import(old):
    listed = tokendex("list", "--json").json["entries"]
    assert sorted(entry["kind"] for entry in listed) == ["regex", "regex", "schema", "schema"]
    assert (tokendex("verify", "--rebuild").status, tokendex("export", "bundle").status) == (0, 0)
    for bundle, folder in ("bundle", "near"), (FIXTURES / "entry-1.zip", "far"):
        assert tokendex("import", bundle, "--cache-dir", folder).status == 0
        assert [path.read_bytes() for path in entry_files(folder)] == list(old.values())
        assert tiers_of_regexes(folder) == (0, 2, 0, 0)


def test_a_rebuild_finds_an_old_entry_with_other_masks(old):
    entries = {path: read_entry(path.name, data) for path, data in old.items()}
    wrong = compile_index("[0-9]+", Vocabulary.from_tokenizer(ONE)).to_bytes()
    for path, entry in entries.items():
        path.write_bytes(pack_entry(entry.parts, wrong, 1))
    assert tokendex("verify").status == 0
    assert tokendex("verify", "--rebuild").out.count("A fresh compile gives another index") == 4
