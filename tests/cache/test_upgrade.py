"""Version 0.1 itself, from a fixture, beside this one: on one directory and one Redis."""

import json
import pickle
import subprocess
import sys

import pytest

import tokendex.cache
from tests.cache.support import FIXTURES, NOTE, PHONE, TOKENS, TOY, environment, is_right, tiers
from tokendex import IndexCache, Limits, TokendexError, get_index
from tokendex.cache import read_totals

RELEASE = f"""
import json, pickle, sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "tokendex" not in finder.__module__]
sys.path.insert(0, {str(FIXTURES / "release-0.1.zip")!r})
import tokendex, tokendex.cli
assert "release-0.1" in tokendex.__file__
cache, toy = tokendex.IndexCache(), tokendex.Vocabulary({TOKENS!r}, 256)
"""
REQUESTS = f"""
cache.get_index({PHONE!r}, toy), cache.get_json_index({NOTE!r}, toy)
print(pickle.dumps((cache.stats, cache, tokendex.get_index)).hex())
"""
TURN = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": NOTE}}


def release(code, **variables):
    command = [sys.executable, "-c", RELEASE + code]
    done = subprocess.run(command, env=environment(**variables), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def release_command(*words):
    return json.loads(release(f"sys.argv[1:] = {[*words, '--json']!r}; tokendex.cli.main()"))


def ask_everything(cache):
    assert is_right(cache.get_index("yes|no", TOY), "yes|no")
    cache.get_index(PHONE, TOY), cache.get_json_index(NOTE, TOY)
    cache.get_grammar_index('root ::= "a" root?', TOY), cache.get_structure_index(TURN, TOY)
    return tiers(cache.stats)


@pytest.mark.slow
def test_both_versions_serve_from_one_directory_and_one_redis(folder, tmp_path, server, monkeypatch, caplog):
    monkeypatch.setenv("TOKENDEX_SHARED", server.url)
    monkeypatch.setenv("TOKENDEX_SHARED_TIMEOUT", "30")
    stats, cache, function = pickle.loads(bytes.fromhex(release(REQUESTS)))
    assert (tiers(stats), stats.failed_compiles, function) == ((0, 0, 0, 2), 0, get_index)
    assert ask_everything(cache) == (0, 1, 0, 4)
    cache._tiers.counters.at_exit()
    files = {path: path.read_bytes() for path in folder.glob("*/*-*.*")}
    values = {key: server.ask("GET", key) for key in server.ask("KEYS", "*")}

    assert release_command("stats")["misses"] == read_totals(cache._tiers.disk.store).misses == 6
    ours = [sys.executable, "-m", "tokendex", "verify", "--fix"]
    subprocess.run(ours, env=environment(), check=True, capture_output=True)
    for directory, old, new in (
        (folder, (0, 2, 0, 0), (0, 5, 0, 0)),
        (tmp_path / "b", (0, 0, 2, 0), (0, 1, 4, 0)),
    ):
        assert tiers(pickle.loads(bytes.fromhex(release(REQUESTS, TOKENDEX_CACHE_DIR=directory)))[0]) == old
        assert ask_everything(IndexCache(directory)) == new
    assert {path: path.read_bytes() for path in files} == files
    assert {key: server.ask("GET", key) for key in server.ask("KEYS", "*")} == values
    assert caplog.messages == []


def test_what_0_1_pickled_under_a_module_that_has_moved_still_opens():
    script = """
from tokendex.cache import cache as decorator
try:
    decorator()(lambda value: 1)(object())
except TypeError as error:
    print(pickle.dumps((tokendex.Limits(max_states=7, max_work=9), decorator, error)).hex())
"""
    data = bytes.fromhex(release(script))
    assert all(name in data for name in (b"automaton.limits", b"cache.decorator", b"cache.calls"))
    limits, decorator, error = pickle.loads(data)
    assert (limits, decorator) == (Limits(max_states=7, max_work=9), tokendex.cache.cache)
    assert isinstance(error, TokendexError) and "key_function" in str(error)


def test_limits_that_0_2_pickled_still_open():
    assert pickle.loads((FIXTURES / "limits-0.2.pickle").read_bytes()) == Limits(max_states=7, max_work=9)
