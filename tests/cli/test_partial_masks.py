"""What `warm` works out ahead, and how the other commands treat it."""

import json
from pathlib import Path

import pytest
from xxhash import xxh3_128_digest

from tests.cache.support import (
    NOTES,
    WORDS,
    entry_files,
    flip_a_bit,
    learnt,
    masks_files,
    masks_on_walks,
    tiers,
)
from tests.cli.support import save_tokenizer, tokendex
from tokendex import IndexCache, Vocabulary, compile_json_index
from tokendex.cache.entry import pack_entry, read_entry
from tokendex.tokenizers import vocabulary_from_bytes, vocabulary_to_bytes

# It has more places than a process works out as it exits.
FORM = {
    "type": "object",
    "properties": {f"field {n}": {"type": "string", "maxLength": 9} for n in range(150)},
}
WARM = "warm", "--tokenizer", "wide/tokenizer.json", "--schema", "form.json"


@pytest.fixture(autouse=True)
def form(project):
    save_tokenizer("wide", *WORDS)
    Path("form.json").write_text(json.dumps(FORM))


def fresh(folder="wide"):
    """The tokenizer's vocabulary, with nothing learnt."""
    return vocabulary_from_bytes(vocabulary_to_bytes(Vocabulary.from_tokenizer(f"{folder}/tokenizer.json")))


def serve_and_exit(folder, vocabulary):
    cache = IndexCache(folder)
    masks_on_walks(cache.get_json_index(FORM, vocabulary))
    del cache


def only_entry(folder="cache"):
    (path,) = entry_files(folder)
    return read_entry(path.name, path.read_bytes())


def test_warm_adds_to_what_a_miss_stored_once_and_changes_no_mask():
    cold = masks_on_walks(compile_json_index(FORM, fresh()))
    serve_and_exit("cache", fresh())
    assert masks_on_walks(IndexCache().get_json_index(FORM, fresh())) == cold
    missed = only_entry()
    assert tokendex(*WARM, "--json").json["hit"] == 1
    warmed, file = only_entry(), entry_files("cache")[0].stat().st_ino
    assert (missed.is_warmed, warmed.is_warmed) == (False, True)
    assert (warmed.payload, warmed.compile_ns) == (missed.payload, missed.compile_ns)
    assert 0 < len(missed.partial_masks) < len(warmed.partial_masks)
    assert tokendex(*WARM, "--json").json["hit"] == 1
    assert entry_files("cache")[0].stat().st_ino == file
    cache = IndexCache()
    assert masks_on_walks(cache.get_json_index(FORM, fresh())) == cold
    assert cache.stats.disk_hits == 1


@pytest.mark.parametrize("is_warmed_here", [False, True])
def test_warm_adds_to_what_a_miss_left_in_the_shared_store(monkeypatch, is_warmed_here):
    if is_warmed_here:
        tokendex(*WARM)
    monkeypatch.setenv("TOKENDEX_SHARED", "diskcache://shared")
    monkeypatch.setenv("TOKENDEX_SHARED_TIMEOUT", "60")
    IndexCache("first").get_json_index(FORM, fresh())
    assert tokendex(*WARM, "--json").json["hit"] == 1
    last = IndexCache("last")
    last.get_json_index(FORM, fresh())
    assert (tiers(last.stats), only_entry("last").is_warmed) == ((0, 0, 1, 0), True)


def test_a_read_only_warm_leaves_an_entry_as_it_is(monkeypatch):
    IndexCache().get_json_index(FORM, fresh())
    monkeypatch.setenv("TOKENDEX_READ_ONLY", "1")
    assert (tokendex(*WARM).status, only_entry().is_warmed) == (0, False)


def test_where_the_warmed_entry_does_not_fit_the_other_stays_with_a_warning(monkeypatch, caplog):
    (cache := IndexCache()).get_json_index(FORM, fresh())  # While it lives, the entry has no masks.
    sizes = [path.stat().st_size for path in Path("cache").glob("*/*.*")]
    monkeypatch.setenv("TOKENDEX_MAX_SIZE", str(sum(sizes) + 4096))
    assert (tokendex(*WARM).status, only_entry().is_warmed) == (0, False)
    assert ["max_size" in message for message in caplog.messages] == [True]
    del cache


def test_the_shared_partial_masks_that_warm_writes_travel_in_a_bundle():
    tokendex(*WARM[:3], "--regex", "yes", *WARM[3:], "--jobs", 1)  # The first miss takes that minute's write.
    assert (
        tokendex("export", "bundle").status,
        tokendex("import", "bundle", "--cache-dir", "far").status,
    ) == (0, 0)
    masks_on_walks(IndexCache("far").get_json_index(NOTES | {"items": FORM}, vocabulary := fresh()))
    assert learnt(vocabulary) == 0
    assert tokendex("verify", "--rebuild", "--cache-dir", "far").status == 0


def test_verify_finds_damaged_partial_masks_and_warm_replaces_them():
    tokendex(*WARM)
    flip_a_bit(path := masks_files("cache")[0])
    assert [each["file"] for each in tokendex("verify", "--json").json["failed"]] == [path.name]
    assert tokendex("export", "bundle").status == 1
    assert (tokendex(*WARM).status, tokendex("verify").status) == (0, 0)


@pytest.mark.parametrize("place", ["file", "entry"])
def test_only_a_rebuild_finds_wrong_partial_masks_with_right_checksums(place):
    save_tokenizer("other", *WORDS[::-1])  # The same trie, with other ids.
    tokendex(*WARM)
    serve_and_exit("others", fresh("other"))
    if place == "file":
        (path,) = masks_files("cache")
        content = path.read_bytes()[24:60] + masks_files("others")[0].read_bytes()[60:]
        path.write_bytes(b"TDXPIEC2" + xxh3_128_digest(content) + content)
    else:
        (path,), entry = entry_files("cache"), only_entry()
        path.write_bytes(pack_entry(entry.parts, entry.payload, 1, None, only_entry("others").partial_masks))
    assert tokendex("verify").status == 0
    assert [each["file"] for each in tokendex("verify", "--rebuild", "--json").json["failed"]] == [path.name]


@pytest.mark.parametrize(
    "command", [["clear"], ["prune", "--tokenizer", "wide/tokenizer.json"], ["prune", "--max-size", "20KiB"]]
)
def test_the_partial_masks_go_with_their_vocabulary_s_last_entry(command):
    tokendex(*WARM)
    assert tokendex("prune").status == 0
    assert len(masks_files("cache")) == 1
    assert tokendex(*command, "--json").json["entries"] == 1
    assert list(Path("cache").glob("*/*.*")) == []


def test_partial_masks_that_outlast_their_vocabulary_are_no_fault_and_prune_removes_them():
    """An eviction leaves them so, and so does the `clear` of a release that does not know them."""
    tokendex(*WARM)
    for path in [*entry_files("cache"), *Path("cache").glob("*/*.vocabulary")]:
        path.unlink()
    tokendex("warm", "tokendex.toml", "--jobs", 1)
    assert (tokendex("verify", "--rebuild").status, tokendex("export", "bundle").status) == (0, 0)
    assert len(masks_files("cache")) == 1
    tokendex("prune")
    assert masks_files("cache") == []
