"""The partial masks that a vocabulary's indexes share."""

import sys
import time
from types import SimpleNamespace

import pytest

from tests.cache.support import (
    NOTE,
    NOTES,
    entry_files,
    flip_a_bit,
    learnt,
    masks_files,
    masks_on_walks,
    run,
    serve,
    snapshot,
    wide,
)
from tokendex import IndexCache, compile_index, compile_json_index
from tokendex.cache import index_cache, shared_masks
from tokendex.cache.stores.eviction import footprint

LETTERS, NO_Z = "[a-z0-9]+", "[a-y0-9]+"  # Each needs a costly partial mask of its own.


def serve_and_exit(folder, pattern):
    cache, vocabulary = IndexCache(folder), wide()
    serve(cache, pattern, vocabulary)
    del cache


def learnt_by_another_process(**variables):
    script = """
        vocabulary = wide()
        masks_on_walks(IndexCache().get_json_index(NOTES, vocabulary))
        report(learnt(vocabulary))
    """
    return run(script, **variables)[0]


def test_a_miss_spares_another_process_the_walk_for_another_schema(folder, tmp_path):
    serve_and_exit(folder, NOTE)
    assert len(masks_files(folder)) == 1
    assert learnt_by_another_process() == 0 < learnt_by_another_process(TOKENDEX_CACHE_DIR=tmp_path / "cold")


def test_a_vocabulary_of_few_tokens_gets_no_file(folder, monkeypatch):
    monkeypatch.setattr(shared_masks, "_FEWEST_TOKENS", len(wide()) + 1)
    serve_and_exit(folder, NOTE)
    assert (len(entry_files(folder)), masks_files(folder)) == (1, [])


def test_no_partial_mask_serves_another_compiler_though_its_entry_does(folder, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr("tokendex.index.source.COMPILER_REVISION", 3)
        serve_and_exit(folder, LETTERS)
        masks_on_walks(IndexCache(folder).get_index(LETTERS, same := wide()))
    cache = IndexCache(folder)
    masks_on_walks(cache.get_index(LETTERS, later := wide()))
    assert (cache.stats.disk_hits, learnt(same), learnt(later), caplog.messages) == (1, 0, 1, [])


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_merge_keeps_the_new_partial_masks_and_not_the_files_that_they_came_in():
    script = """
        import struct
        from tokendex.tokenizers import token_table

        def resident():
            return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        def padded(stored, words=1 << 20):
            start = 4 + 4 * struct.unpack_from("<I", stored)[0]
            size = struct.unpack_from("<I", stored, start)[0] + words
            return stored[:start] + struct.pack("<I", size) + stored[start + 4 :] + bytes(4 * words)

        theirs, ours, before = wide(), wide(), resident()
        patterns = [f"[^{chr(0x100 + count)}]+" for count in range(50)]
        for pattern in patterns:
            compile_index(pattern, theirs).allowed_tokens(2)
            token_table(ours).mask_cache.load(padded(token_table(theirs).mask_cache.store()))
        for pattern in patterns:
            compile_index(pattern, ours).allowed_tokens(2)
        report([learnt(theirs), learnt(ours), (resident() - before) >> 22])
    """
    (theirs, ours, files_held), _ = run(script)
    assert (theirs, ours) == (50, 0) and files_held < 25


def test_misses_write_the_file_at_most_once_a_minute(folder, monkeypatch):
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    clock.perf_counter_ns = time.perf_counter_ns
    for module in index_cache, shared_masks:
        monkeypatch.setattr(module, "time", clock)
    cache, vocabulary, sizes = IndexCache(folder), wide(), []
    masks_on_walks(compile_index(LETTERS, vocabulary))
    for pattern, seconds in (NO_Z, 0), ("no", 59), ("yes", 1):
        clock.now += seconds
        serve(cache, pattern, vocabulary)
        sizes.append(masks_files(folder)[0].stat().st_size)
    assert sizes[0] == sizes[1] < sizes[2]


def test_what_is_learnt_after_the_last_write_is_written_at_exit(folder):
    script = """
        from tokendex import default_cache
        serve(default_cache(), NOTE, vocabulary := wide())
        report(len(masks_files(os.environ["TOKENDEX_CACHE_DIR"])))
    """
    assert run(script) == (0, [])
    assert learnt_by_another_process() == 0


def test_a_write_keeps_what_others_have_added_meanwhile(folder):
    first, second = [(IndexCache(folder), wide()) for _ in range(2)]
    for cache, vocabulary in first, second:
        cache.get_index("yes", vocabulary)
    for (cache, vocabulary), pattern in (first, LETTERS), (second, NO_Z):
        serve(cache, pattern, vocabulary)
        cache._tiers.masks.save()
    cache, vocabulary = IndexCache(folder), wide()
    for pattern in LETTERS, NO_Z:
        masks_on_walks(cache.get_index(f"-{pattern}", vocabulary))
    assert (cache.stats.misses, learnt(vocabulary)) == (2, 0)


def test_partial_masks_that_were_read_in_one_directory_are_written_to_another(folder, tmp_path):
    serve_and_exit(tmp_path / "first", NOTE)
    vocabulary = wide()
    for directory in tmp_path / "first", folder:
        IndexCache(directory).get_json_index(NOTE, vocabulary)
    assert (learnt(vocabulary), learnt_by_another_process()) == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("schema", [NOTE, NOTES], ids=["hit", "miss"])
@pytest.mark.parametrize("at", [0, 30, -1])
def test_a_damaged_file_costs_one_warning_and_is_replaced(folder, caplog, schema, at):
    serve_and_exit(folder, NOTE)
    flip_a_bit(masks_files(folder)[0], at)
    cache = IndexCache(folder)
    index = cache.get_json_index(schema, wide())
    assert masks_on_walks(index) == masks_on_walks(compile_json_index(schema, wide()))
    assert [".pieces" in message for message in caplog.messages] == [True]
    del cache
    assert run("IndexCache().get_json_index(NOTE, wide())") == (None, [])


def test_a_read_only_cache_uses_the_file_and_writes_nothing(folder):
    serve_and_exit(folder, NOTE)
    before = snapshot(folder)
    assert learnt_by_another_process(TOKENDEX_READ_ONLY=1) == 0
    script = f"masks_on_walks(get_index({LETTERS!r}, vocabulary := wide())); report(learnt(vocabulary))"
    assert run(script, TOKENDEX_READ_ONLY=1)[0] > 0
    assert snapshot(folder) == before


def test_the_file_stays_away_after_a_clear_and_comes_back_with_an_entry(folder):
    cache, vocabulary = IndexCache(folder), wide()
    serve(cache, LETTERS, vocabulary), serve(cache, NO_Z, vocabulary)
    cache._tiers.masks.save()
    cache.clear()
    cache._tiers.masks.save()
    assert list(folder.iterdir()) == []
    cache.get_index("yes", vocabulary)
    cache._tiers.masks.save()
    assert len(masks_files(folder)) == 1


def test_the_file_counts_against_the_bound(folder):
    cache, vocabulary = IndexCache(folder), wide()
    for number in range(120):
        cache.get_index(str(number), vocabulary)
    bound = footprint(cache._tiers.disk.store.scan())
    full, vocabulary = IndexCache(folder, max_size=bound), wide()
    full.get_index("0", vocabulary)
    masks_on_walks(compile_json_index(NOTE, vocabulary))
    full._tiers.masks.save()
    assert len(masks_files(folder)) == 1
    assert len(entry_files(folder)) < 120
    assert footprint(full._tiers.disk.store.scan()) <= bound


def test_partial_masks_never_crowd_out_the_entries_of_a_small_cache(folder, tmp_path):
    roomy = IndexCache(tmp_path / "roomy")
    masks_on_walks(compile_json_index(NOTE, first := wide()))
    roomy.get_json_index(NOTE, first)
    cache, vocabulary = IndexCache(folder, max_size=footprint(roomy._tiers.disk.store.scan())), wide()
    for count in range(10):
        masks_on_walks(compile_index(f"[^{count}]+", vocabulary))
    cache.get_json_index(NOTE, vocabulary)
    assert (len(entry_files(folder)), masks_files(folder)) == (1, [])
