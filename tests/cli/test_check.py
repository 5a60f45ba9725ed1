"""`tokendex check`, on a manifest and on a run's log."""

import json
import unicodedata
from pathlib import Path

import pytest

from tests.cache.support import entry_files, flip_a_bit, run, snapshot
from tests.cli.support import MANIFEST, edit_manifest, refusal, save_tokenizer, tokendex
from tokendex.index import COMPILER_REVISION


def changes(*arguments):
    done = tokendex("check", *arguments, "--json")
    assert done.status == 1
    return [(miss["name"], miss["changed"]) for miss in done.json["missed"]]


def test_a_cold_cache_fails_and_stays_cold(project, monkeypatch):
    monkeypatch.setenv("TOKENDEX_LOG", "log")
    before, done = snapshot(project), tokendex("check", "tokendex.toml")
    assert done.status == 1
    assert "miss  phone for ./one/tokenizer.json: no entry is near it\n" in done.out
    assert done.out.count("miss  ") == 4
    assert snapshot(project) == before


def test_it_writes_nothing_to_an_empty_shared_store(project, monkeypatch):
    Path("shared").mkdir()
    monkeypatch.setenv("TOKENDEX_SHARED", f"diskcache://{project / 'shared'}")
    assert tokendex("check", "tokendex.toml").status == 1
    assert not list(Path("shared").iterdir())


def test_a_warm_cache_passes_and_is_not_touched(warmed):
    before, done = snapshot(warmed), tokendex("check", "tokendex.toml")
    assert (done.status, done.out) == (0, "Passed: 4 of 4 hit (100.0%), and 100.0% must.\n")
    assert snapshot(warmed) == before


def test_it_fails_below_the_rate_and_a_damaged_entry_is_a_miss(warmed):
    flip_a_bit(entry_files(warmed)[0])
    statuses = [tokendex("check", "tokendex.toml", "--min-hit-rate", rate).status for rate in (0.75, 0.76)]
    assert statuses == [0, 1]
    assert "damaged" in tokendex("check", "tokendex.toml").out


@pytest.mark.parametrize(
    ("new", "part"), [("'[A-Z]+'", "pattern"), ("{ pattern = 'yes|no', leading_space = true }", "options")]
)
def test_a_miss_names_what_changed_in_the_manifest(warmed, new, part):
    edit_manifest("'yes|no'", new)
    assert changes("tokendex.toml") == [("answer", [part])] * 2
    assert f"answer for two/tokenizer.json: {part} changed" in tokendex("check", "tokendex.toml").out


def test_a_new_pattern_is_near_nothing(warmed):
    edit_manifest("answer", "zip = '[0-9]{5}-[0-9]{4}'\nanswer")
    assert changes("tokendex.toml") == [("zip", [])] * 2


@pytest.mark.parametrize("part", ["vocabulary", "special tokens", "EOS"])
def test_a_miss_names_what_changed_in_the_tokenizer(warmed, part):
    if part == "EOS":
        edit_manifest('"./one/tokenizer.json"', "{ name = './one/tokenizer.json', eos_token_ids = 257 }")
    else:
        save_tokenizer(
            "one", "yet" if part == "vocabulary" else "yes", special=["yes"] * (part != "vocabulary")
        )
    assert changes("tokendex.toml") == [("phone", [part]), ("answer", [part])]


def test_a_miss_names_a_new_compiler(warmed, monkeypatch):
    monkeypatch.setattr("tokendex.index.source.COMPILER_REVISION", COMPILER_REVISION + 1)
    assert changes("tokendex.toml") == [("phone", ["compiler"]), ("answer", ["compiler"])] * 2


def test_a_miss_names_a_new_unicode_version(project, monkeypatch):
    Path("tokendex.toml").write_text(MANIFEST + r"word = '\w'")
    tokendex("warm", "tokendex.toml", "--jobs", 1)
    monkeypatch.setattr(unicodedata, "unidata_version", "99.0.0")
    assert changes("tokendex.toml") == [("word", ["Unicode version"])] * 2


def test_an_entry_that_cannot_be_loaded_fails_whatever_the_rate(warmed):
    edit_manifest("two/", "./absent/")
    assert "absent" in refusal("check", "tokendex.toml", "--min-hit-rate", 0)


def serve(*patterns):
    run(f"for pattern in {patterns}: get_index(pattern, 'one/tokenizer.json')", TOKENDEX_LOG="log")


def test_a_loop_does_not_hide_a_cold_cache(warmed):
    serve("yes|no", *["[0-9]{3}-[0-9]{5}"] * 100)
    assert changes("--log", "log") == [("[0-9]{3}-[0-9]{5}", ["pattern"])]
    serve("yes|no", "[0-9]{3}-[0-9]{5}")
    Path("log").write_text(Path("log").read_text() * 2)
    done = tokendex("check", "--log", "log", "--min-hit-rate", 0.75, "--json")
    assert (done.status, done.json["hits"], done.json["misses"]) == (0, 3, 1)


def test_a_rate_just_short_of_the_bar_does_not_read_as_the_bar(warmed):
    serve("yes|no", "new")
    hit, miss = map(json.loads, Path("log").read_text().splitlines())
    look_ups = [miss, *(hit | {"process": str(number)} for number in range(2999))]
    Path("log").write_text("\n".join(map(json.dumps, look_ups)))
    assert "2,999 of 3,000 hit (99.9%), and 100.0% must" in tokendex("check", "--log", "log").out


def test_an_empty_missing_or_damaged_log_fails(warmed):
    check = ["check", "--log", "log", "--min-hit-rate", 0]
    assert "Cannot read log" in refusal(*check, status=1)
    Path("log").touch()
    assert "no look-ups" in refusal(*check, status=1)
    serve("yes|no")
    assert tokendex(*check).status == 0
    Path("log").write_text(Path("log").read_text() + '{"version": 1, "outc')
    assert "line 2" in refusal(*check, status=1)
    sound = Path("log").read_text().splitlines()[0]
    for line in "[" * 100_000, sound.replace('"{}"', '"{"'):
        Path("log").write_text(line)
        assert "line 1" in refusal(*check, status=1)


@pytest.mark.parametrize(
    "arguments",
    [[], ["tokendex.toml", "--log", "log"], *(["tokendex.toml", "--min-hit-rate", r] for r in (95, "nan"))],
)
def test_bad_arguments_are_refused(project, arguments):
    assert refusal("check", *arguments)
