"""A miss stores its entry at once, and its first partial masks as the process exits."""

import numpy as np
import pytest

from tests.cache.support import (
    NOTE,
    PHONE,
    TOY,
    age,
    entry_files,
    learnt,
    masks_files,
    masks_on_walks,
    run,
    serve,
    snapshot,
    tiers,
    wide,
)
from tests.cli.support import tokendex
from tokendex import IndexCache, compile_json_index
from tokendex.cache.entry import read_entry
from tokendex.cache.stores.eviction import footprint
from tokendex.index import engine_of, regex_source


def with_masks(folder):
    entries = [read_entry(path.name, path.read_bytes()) for path in entry_files(folder)]
    return [entry.parts.source.text for entry in entries if entry.partial_masks]


def test_a_miss_walks_nothing_and_its_entry_is_there_when_it_returns(folder):
    cache = IndexCache(folder)
    index = cache.get_index(PHONE, TOY)
    assert (engine_of(index).learnt_bytes, len(entry_files(folder))) == (0, 1)
    assert run("(cache := IndexCache()).get_index(PHONE, TOY); report(cache.stats.disk_hits)") == (1, [])


def test_a_hit_takes_its_partial_masks_from_its_entry(folder):
    IndexCache(folder).get_json_index(NOTE, wide())
    masks_files(folder)[0].unlink()
    cold = compile_json_index(NOTE, wide())
    assert serve(IndexCache(folder), NOTE, vocabulary := wide()) == masks_on_walks(cold)
    assert learnt(vocabulary) == 0 < learnt(cold.vocabulary)


def test_they_do_not_tell_what_was_generated(tmp_path):
    stored = []
    for text in b"", b"approved", b"denied":
        cache = IndexCache(folder := tmp_path / str(len(stored)))
        matcher = cache.get_index("approved|denied", wide()).matcher()
        assert matcher.fill_bitmasks(list(text), np.empty((len(text) + 1, 128), np.int32)) == len(text)
        del cache
        (path,) = entry_files(folder)
        stored.append(bytes(read_entry(path.name, path.read_bytes()).partial_masks))
    assert stored[0] and stored[0] == stored[1] == stored[2]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_that_exits_has_stored_them(folder, method):
    script = f"""
        import multiprocessing
        from tokendex import default_cache
        context = multiprocessing.get_context({method!r})
        worker = context.Process(target=serve, args=(default_cache(), PHONE, TOY))
        worker.start(), worker.join()
    """
    assert (run(script), with_masks(folder)) == ((None, []), [PHONE])


def test_an_index_that_has_left_memory_gets_them_and_that_is_no_use_of_its_entry(folder):
    cache = IndexCache(folder, max_memory=0)
    cache.get_index(PHONE, TOY)
    (path,) = entry_files(folder)
    age(path, 5000)
    used = path.stat().st_mtime_ns
    assert with_masks(folder) == []
    del cache
    assert (with_masks(folder), path.stat().st_mtime_ns) == ([PHONE], used)


def test_the_first_process_to_exit_adds_them_though_it_only_hit(folder):
    caches = [IndexCache(folder) for _ in range(2)]
    for cache in caches:
        cache.get_index(PHONE, TOY)
    sizes = [(path := entry_files(folder)[0]).stat().st_size]
    del cache
    while caches:
        caches.pop()
        sizes.append(path.stat().st_size)
    assert sizes[0] < sizes[1] == sizes[2]
    assert tokendex("verify", "--rebuild").status == 0


@pytest.mark.parametrize("command", [["clear"], ["warm", "--tokenizer", "gpt2", "--regex", PHONE]])
def test_they_neither_bring_an_entry_back_nor_change_a_warmed_one(folder, command):
    cache = IndexCache(folder)
    serve(cache, PHONE, gpt2 := "openai-community/gpt2")
    assert tokendex(*[gpt2 if word == "gpt2" else word for word in command]).status == 0
    before = [path.read_bytes() for path in entry_files(folder)]
    del cache
    assert [path.read_bytes() for path in entry_files(folder)] == before


def test_a_read_only_cache_adds_none(folder):
    (writer := IndexCache(folder)).get_index(PHONE, TOY)
    before, cache = snapshot(folder), IndexCache(folder, read_only=True)
    serve(cache, PHONE, TOY)
    del cache
    assert (snapshot(folder), writer.stats.misses) == (before, 1)


def test_they_count_against_the_bound(folder):
    cache, vocabulary = IndexCache(folder), wide()
    patterns = [f"[a-z]+{number}" for number in range(20)]
    for pattern in patterns:
        cache.get_index(pattern, vocabulary)
    store = cache._tiers.disk.store
    full = IndexCache(folder, max_size=(bound := footprint(store.scan())))
    for pattern in patterns[10:]:
        serve(full, pattern, vocabulary)
    del full
    assert with_masks(folder) and footprint(store.scan()) <= bound


def test_they_are_left_out_where_the_entry_fits_only_without_them(folder, tmp_path):
    (roomy := IndexCache(tmp_path / "roomy")).get_json_index(NOTE, wide())
    bound = footprint(roomy._tiers.disk.store.scan())
    for _ in range(2):
        (cache := IndexCache(folder, max_size=bound)).get_json_index(NOTE, wide())
        hits = cache.stats.disk_hits
        del cache
    assert (hits, with_masks(folder)) == (1, [])


def test_while_they_are_appended_the_entry_hits_and_afterwards_no_bit_can_flip_unnoticed(folder):
    cache = IndexCache(folder)
    expected, (path,) = serve(cache, "yes|no", TOY), entry_files(folder)
    bare = path.stat().st_size
    del cache
    whole, cache = path.read_bytes(), IndexCache(folder, max_memory=0)
    for size in range(bare, len(whole), 7):
        path.write_bytes(whole[:size])
        assert serve(cache, "yes|no", TOY) == expected
    assert (tiers(cache.stats)[3], cache.stats.store_faults, bare < len(whole)) == (0, 0, True)
    key = regex_source("yes|no").key(TOY.fingerprint)
    for at in range(bare, len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        assert cache._tiers.read_disk(key, TOY) is None


def test_a_warmed_entry_that_is_cut_short_is_damaged(folder):
    tokendex("warm", "--tokenizer", "openai-community/gpt2", "--regex", PHONE)
    (path,) = entry_files(folder)
    path.write_bytes(path.read_bytes()[:-1])
    assert [each["file"] for each in tokendex("verify", "--json").json["failed"]] == [path.name]
