"""The order of a look-up, the counts, and the settings."""

import copy
import json
import os
import pickle
import stat

import pytest

from tests.cache.support import PHONE, TOY, entry_files, finish, is_right, run, snapshot, start, tiers
from tests.processors.toys import too_ambiguous
from tokendex import IndexCache, LimitError, Limits, PatternError, Vocabulary, default_cache, get_index
from tokendex.cache import counters
from tokendex.cache.settings import parse_size


def totals(folder):
    return tiers(counters.read_totals(IndexCache(folder)._tiers.disk.store))


def test_a_look_up_tries_memory_then_disk_then_compiles(folder):
    first, second = IndexCache(folder), IndexCache(folder)
    index = first.get_index(PHONE, TOY)
    assert first.get_index(PHONE, TOY) is index
    assert is_right(second.get_index(PHONE, TOY), PHONE)
    assert (first.stats.misses, first.stats.memory_hits, first.stats.hits) == (1, 1, 1)
    assert (second.stats.misses, second.stats.disk_hits, second.stats.hits) == (0, 1, 1)
    assert second.stats.seconds_saved > 0 == first.stats.seconds_saved


def test_an_error_of_the_compile_reaches_the_caller_and_leaves_only_its_count(folder):
    cache = IndexCache(folder)
    with pytest.raises(PatternError):
        cache.get_index("(", TOY)
    with pytest.raises(LimitError):
        cache.get_index(PHONE, TOY, limits=Limits(max_states=2))
    assert [path.name for path in folder.rglob("*") if path.is_file()] == ["counters"]
    assert is_right(cache.get_index(PHONE, TOY), PHONE)


def test_the_default_cache_follows_its_variable(folder, tmp_path, monkeypatch):
    assert get_index(PHONE, TOY) is default_cache().get_index(PHONE, TOY)
    monkeypatch.setenv("TOKENDEX_CACHE_DIR", str(tmp_path / "other"))
    get_index(PHONE, TOY)
    assert len(entry_files(folder)) == len(entry_files(tmp_path / "other")) == 1


def test_a_relative_directory_stays_put_when_the_process_moves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cache = IndexCache("here")
    monkeypatch.chdir(tmp_path.parent)
    cache.get_index(PHONE, TOY)
    assert entry_files(tmp_path / "here")


def test_a_cache_survives_pickle_and_deepcopy(folder, monkeypatch):
    cache = IndexCache(folder, max_size="5M")
    cache.get_index(PHONE, TOY)
    monkeypatch.setenv("TOKENDEX_DISABLE", "1")
    twin = pickle.loads(pickle.dumps(cache))
    twin.get_index(PHONE, TOY)
    assert (twin.stats.disk_hits, twin._tiers.settings) == (1, cache._tiers.settings)
    assert copy.deepcopy([cache])[0].get_index(PHONE, TOY) is cache.get_index(PHONE, TOY)


def test_clear_empties_both_tiers_and_removes_only_our_files(folder):
    cache = IndexCache(folder)
    cache.get_index(PHONE, TOY)
    root = entry_files(folder)[0].parent
    foreign = {folder / "notes.txt", root / "notes.index", root / "work" / "draft.tmp"}
    for path in foreign:
        path.write_text("mine")
    cache.clear()
    assert {path for path in folder.rglob("*") if path.is_file()} == foreign
    cache.get_index(PHONE, TOY)
    assert cache.stats.misses == 2


def test_a_read_only_cache_hits_and_changes_nothing(folder):
    IndexCache(folder).get_index(PHONE, TOY)
    before, cache = snapshot(folder), IndexCache(folder, read_only=True)
    for pattern in PHONE, "yes|no", "yes|no":
        assert is_right(cache.get_index(pattern, TOY), pattern)
    cache.clear()
    assert tiers(cache.stats) == (1, 1, 0, 1)
    del cache
    assert snapshot(folder) == before


def test_a_cache_that_is_off_compiles_each_time_and_writes_nothing(folder, monkeypatch):
    monkeypatch.setenv("TOKENDEX_DISABLE", "true")
    for _ in range(2):
        assert is_right(get_index(PHONE, TOY), PHONE)
    assert default_cache().stats.misses == 2
    assert not folder.exists()


@pytest.mark.parametrize(
    ("name", "text", "value", "argument"),
    [
        ("max_size", "2GiB", 2 << 30, 5),
        ("max_memory", "1.5 MB", 1_500_000, 0),
        ("read_only", "yes", True, False),
        ("disable", "1", True, False),
        ("shared", "diskcache:///a", "diskcache:///a", "diskcache:///b"),
        ("shared_timeout", "2", 2.0, 0.25),
        ("lock_timeout", "0.5", 0.5, 7),
        ("log", os.path.abspath("a"), os.path.abspath("a"), os.path.abspath("b")),
    ],
)
def test_each_setting_has_a_variable_and_its_argument_wins(folder, monkeypatch, name, text, value, argument):
    monkeypatch.setenv(f"TOKENDEX_{name.upper()}", text)
    assert getattr(IndexCache()._tiers.settings, name) == value
    assert getattr(IndexCache(**{name: argument})._tiers.settings, name) == argument


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_size", -1),
        ("max_size", "lots"),
        ("max_size", True),
        ("max_memory", float("nan")),
        ("read_only", "maybe"),
        ("lock_timeout", 0),
        ("shared", "http://somewhere"),
        ("shared", {}),
        ("directory", 5),
    ],
)
def test_a_bad_argument_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        IndexCache(**{name: value})


def test_a_bad_variable_warns_once_and_fails_no_request(folder, monkeypatch, caplog):
    monkeypatch.setenv("TOKENDEX_MAX_SIZE", "a few gigabytes")
    for _ in range(2):
        assert is_right(IndexCache().get_index(PHONE, TOY), PHONE)
    assert ["TOKENDEX_MAX_SIZE must be" in message for message in caplog.messages] == [True]


def test_sizes_read_as_people_write_them():
    sizes = [parse_size(size) for size in ("0", "12 b", "1k", "1KiB", "500M", " 2Gi ", 1e9)]
    assert sizes == [0, 12, 1000, 1024, 500_000_000, 2 << 30, 10**9]


def test_the_default_directory_is_private_and_any_other_follows_the_umask(tmp_path):
    script = """
        os.umask(0o022)
        get_index(PHONE, TOY), IndexCache("named").get_index(PHONE, TOY)
        report(IndexCache()._tiers.disk.store.directory)
    """
    default, _ = run(script, tmp_path, HOME=tmp_path, XDG_CACHE_HOME=None, TOKENDEX_CACHE_DIR=None)
    assert default.startswith(str(tmp_path))
    assert stat.S_IMODE(os.stat(default).st_mode) == 0o700
    named = [tmp_path / "named", *(tmp_path / "named").rglob("*")]
    assert {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in named} == {
        (True, 0o755),
        (False, 0o644),
    }


def test_counts_add_up_across_processes_and_forked_workers(folder):
    get_index(PHONE, TOY)
    script = """
        import multiprocessing

        def ask():
            for _ in range(5):
                get_index(PHONE, TOY)

        ask()
        worker = multiprocessing.get_context("fork").Process(target=ask)
        worker.start()
        worker.join()
    """
    for process in [start(script) for _ in range(3)]:
        finish(process)
    assert totals(folder) == (3 * 9, 3, 0, 1)


def test_counts_stay_exact_and_small_however_many_processes_have_written(folder):
    get_index(PHONE, TOY)
    script = "for _ in range(700): IndexCache().get_index(PHONE, TOY)"
    for process in [start(script) for _ in range(2)]:
        finish(process)
    assert totals(folder) == (0, 1400, 0, 1)
    assert sum(path.stat().st_size for path in folder.glob("*/counters*")) < 10_000


def test_the_log_holds_each_process_s_first_look_up_of_each_key(folder, tmp_path):
    log = tmp_path / "new folder" / "look-ups"
    for _ in range(2):
        run("for pattern in 3 * [PHONE, 'yes']: get_index(pattern, TOY)", TOKENDEX_LOG=log)
    records = [json.loads(line) for line in log.read_text().splitlines()]
    assert [record["outcome"] for record in records] == ["miss", "miss", "disk", "disk"]
    assert len({record["process"] for record in records}) == 2


def test_a_log_that_cannot_be_written_warns_once(folder, tmp_path, caplog):
    cache = IndexCache(folder, log=tmp_path)
    for pattern in PHONE, "yes":
        assert is_right(cache.get_index(pattern, TOY), pattern)
    assert ["look-up log" in message for message in caplog.messages] == [True]


def test_a_state_that_is_too_ambiguous_does_not_fail_the_request_that_stores_its_grammar(folder):
    vocabulary = Vocabulary([b"a", b"b", b"1", b"a" * 20, b"<eos>"], 4)
    index = IndexCache(folder).get_grammar_index(too_ambiguous("b"), vocabulary)
    assert index.matcher().validate([2, 4]) == 2
