"""Disk and memory are bounded in bytes, and drop the least recently used first."""

import os
import random

import pytest

from tests.cache.support import EOS, TOKENS, TOY, age, bytes_on_disk, entry_files, finish, is_right, start
from tokendex import IndexCache, Vocabulary
from tokendex.cache.stores.eviction import BLOCK, footprint
from tokendex.cache.stores.files import FileStore
from tokendex.index import most_bytes, regex_source


def name_of(pattern, vocabulary=TOY):
    return regex_source(pattern).key(vocabulary.fingerprint).digest + ".index"


def fill(folder, patterns, vocabulary=TOY, oldest=1000):
    """Store the patterns, the first as the least recently used. Gives a bound that they just fit."""
    cache = IndexCache(folder)
    for place, pattern in enumerate(patterns):
        cache.get_index(pattern, vocabulary)
        age(cache._tiers.disk.store.root + name_of(pattern, vocabulary), oldest - place)
    return footprint(cache._tiers.disk.store.scan())


def stored(folder, patterns):
    names = {path.name for path in entry_files(folder)}
    return "".join(pattern for pattern in patterns if name_of(pattern) in names)


def test_both_tiers_are_bounded_by_default():
    settings = IndexCache()._tiers.settings
    assert (settings.max_size, settings.max_memory) == (1 << 30, 256 << 20)


def test_the_disk_drops_the_least_recently_used_first(folder):
    cache = IndexCache(folder, max_size=fill(folder, "abcdef"))
    cache.get_index("a", TOY)
    cache.get_index("g", TOY)
    assert stored(folder, "abcdefg") == "acdefg"


def test_eviction_follows_use_exactly_while_it_works_from_its_queue(folder):
    letters = "abcdefghijklmnopqrstuvwxyz"
    cache = IndexCache(folder, max_size=fill(folder, letters[:20]), max_memory=0)
    for pattern in "ucv":
        cache.get_index(pattern, TOY)
    assert next(folder.glob("*/queue")).stat().st_size > 0
    for pattern in "wx":
        cache.get_index(pattern, TOY)
    assert stored(folder, letters) == "cfghijklmnopqrstuvwx"


@pytest.mark.parametrize("text", ["rubbish", "1 ../../outside".ljust(111) + "\n"])
def test_a_damaged_queue_costs_a_listing_and_nothing_else(folder, text):
    cache = IndexCache(folder, max_size=fill(folder, "abcdef"))
    (folder.parent / "outside").touch()
    os.utime(folder.parent / "outside", ns=(1, 1))
    (folder / "tokendex-v1/queue").write_text(text)
    cache.get_index("g", TOY)
    assert stored(folder, "abcdefg") == "bcdefg"
    assert (folder.parent / "outside").exists()


def test_a_memory_hit_keeps_its_entry_on_disk(folder):
    cache = IndexCache(folder, max_size=fill(folder, "abcdef"))
    cache.get_index("a", TOY)
    age(cache._tiers.disk.store.root + name_of("a"), 5000)
    cache.get_index("a", TOY)
    cache.get_index("g", TOY)
    assert cache.stats.memory_hits == 1
    assert stored(folder, "abcdefg") == "acdefg"


def test_a_vocabulary_is_stored_once_and_lasts_as_long_as_its_entries(folder):
    other = Vocabulary([*TOKENS, b"more"], EOS)
    fill(folder, "ab", other, oldest=2000)
    cache = IndexCache(folder, max_size=fill(folder, "cdef"))
    vocabularies = sorted(folder.glob("*/*.vocabulary"))
    assert len(vocabularies) == 2
    for path in vocabularies:
        age(path, 9000)
    for pattern in "ghijklmnop":
        cache.get_index(pattern, TOY)
        families = {path.name[:16] for path in entry_files(folder)}
        assert {path.name[:16] for path in folder.glob("*/*.vocabulary")} == families
    assert families == {TOY.fingerprint[:16]}


def test_what_cannot_fit_is_served_with_a_warning_and_evicts_nothing(folder, caplog):
    cache, wide = IndexCache(folder, max_size=fill(folder, "ab")), "[a-z]{40}" * 300
    assert is_right(cache.get_index(wide, TOY), wide)
    assert stored(folder, "ab") == "ab"
    assert ["max_size" in message for message in caplog.messages] == [True]


def test_the_bound_holds_with_several_writers(folder):
    script = "for n in range(150): get_index(f'{os.getpid()}-{n}', TOY)"
    for process in [start(script, TOKENDEX_MAX_SIZE=60_000) for _ in range(3)]:
        finish(process)
    IndexCache(folder, max_size=60_000).get_index("last", TOY)
    assert 20_000 < sum(file.size for file in FileStore(str(folder), 0).scan()) <= 60_000
    assert bytes_on_disk(folder) <= 70_000


def test_files_that_came_without_the_usage_record_are_counted(folder):
    bound = fill(folder, "abcdef")
    next(folder.glob("*/usage")).unlink()
    IndexCache(folder, max_size=bound).get_index("g", TOY)
    assert stored(folder, "abcdefg") == "bcdefg"


def test_a_write_looks_at_no_more_files_in_a_large_cache_than_in_a_small_one(tmp_path):
    def files_listed_per_write(count):
        listed, rng = [], random.Random(0)
        store = FileStore(str(tmp_path / str(count)), count * BLOCK)
        store.scan = lambda: listed.append(FileStore.scan(store)) or listed[-1]
        for _ in range(2 * count):
            store.put(f"{rng.randbytes(32).hex()}.value", b"x")
        assert len(FileStore.scan(store)) == count
        return sum(map(len, listed)) / count

    assert files_listed_per_write(2000) < 1.5 * files_listed_per_write(50)


def test_memory_drops_the_least_recently_used_first(folder):
    one = most_bytes(IndexCache(folder).get_index("a", TOY))
    cache = IndexCache(folder, max_memory=int(3.5 * one))
    indexes = {pattern: cache.get_index(pattern, TOY) for pattern in "abcad"}
    assert [cache.get_index(pattern, TOY) is indexes[pattern] for pattern in "acdb"] == [True] * 3 + [False]
