"""Clients choose their own stop tokens, so a new set costs little memory and little disk."""

import gc
import weakref
from pathlib import Path

import pytest

from tests.cache.support import (
    EOS,
    NOTE,
    PHONE,
    age,
    entry_files,
    flip_a_bit,
    is_right,
    learnt,
    masks_files,
    masks_on_walks,
    wide,
)
from tests.cli.support import tokendex
from tests.tokenizers import toys
from tokendex import IndexCache, Vocabulary
from tokendex.cache.stores.eviction import footprint
from tokendex.tokenizers import token_table


def stopping(vocabulary, count, first=300):
    return (Vocabulary.from_tokenizer(vocabulary, [EOS, first + each]) for each in range(count))


def files(folder, ending):
    return sorted(Path(folder).glob(f"*/*.{ending}"))


@pytest.fixture
def filled(folder):
    cache, base = IndexCache(folder), wide()
    for vocabulary in base, *stopping(base, 3):
        masks_on_walks(cache.get_json_index(NOTE, vocabulary))
    cache._tiers.masks.save()
    return cache, base


def test_all_sets_share_one_trie_one_walk_and_one_stored_copy(folder):
    cache, base = IndexCache(folder), wide()
    masks_on_walks(cache.get_json_index(NOTE, base))
    walks = learnt(base)
    for vocabulary in stopping(base, 5):
        masks_on_walks(cache.get_json_index(NOTE, vocabulary))
        assert token_table(vocabulary).shared is token_table(base).shared
    cache._tiers.masks.save()
    assert learnt(base) == walks > 0
    assert [len(files(folder, ending)) for ending in ("vocabulary", "pieces", "eos")] == [1, 1, 5]


def test_nothing_keeps_a_set_that_has_left_the_memory_tier(folder):
    cache, base, texts = IndexCache(folder, max_memory="5MiB"), wide(), []
    for vocabulary in stopping(base, 40):
        cache.get_index(PHONE, vocabulary)
        texts.append(weakref.ref(token_table(vocabulary)))
    gc.collect()
    assert not any(text() for text in texts[:20])


@pytest.mark.parametrize("is_recalled", [False, True])
def test_a_tokenizer_is_not_read_for_each_set_and_gives_what_a_fresh_one_does(folder, is_recalled):
    if is_recalled:
        IndexCache(folder).get_index("a*", toys.fast(), eos_token_ids=3)
    cache, tokenizer = IndexCache(folder), toys.fast()
    for eos in [3], [4], [5, 6], [3, 7], None:
        found = cache.get_index("a*", tokenizer, eos_token_ids=eos).vocabulary
        assert found == Vocabulary.from_tokenizer(toys.fast(), eos)
    assert len(files(folder, "alias")) == 2 + is_recalled  # The first read, and that for its own EOS.


def test_the_commands_need_no_tokenizer_for_such_entries(filled, folder, tmp_path):
    assert tokendex("verify", "--rebuild").status == tokendex("export", tmp_path / "bundle").status == 0
    assert tokendex("import", tmp_path / "bundle", "--cache-dir", tmp_path / "far").status == 0
    assert tokendex("verify", "--rebuild", "--cache-dir", tmp_path / "far").status == 0
    far = IndexCache(tmp_path / "far")
    for vocabulary in stopping(wide(), 3):
        far.get_json_index(NOTE, vocabulary)
    assert far.stats.disk_hits == 3


def test_check_finds_a_logged_vocabulary_by_its_eos_file(folder, tmp_path):
    cache, base = IndexCache(folder, log=tmp_path / "log"), wide()
    for vocabulary in base, *stopping(base, 1):
        cache.get_index(PHONE, vocabulary)
    Path(tmp_path / "log").write_text(Path(tmp_path / "log").read_text().replace('"miss"', '"disk"'))
    assert tokendex("check", "--log", tmp_path / "log").status == 0


def test_a_damaged_eos_file_fails_its_entry_until_a_miss_replaces_it(filled, folder):
    cache, base = filled
    flip_a_bit(path := files(folder, "eos")[0])
    failed = [each["file"] for each in tokendex("verify", "--json").json["failed"]]
    assert sorted(name[:16] + Path(name).suffix for name in failed) == [
        path.name[:16] + ending for ending in (".eos", ".index")
    ]
    for vocabulary in stopping(base, 3):
        assert is_right(cache.get_index(PHONE, vocabulary), PHONE, vocabulary)
    assert tokendex("verify").status == 0


def test_prune_keeps_the_tokens_and_partial_masks_until_the_last_set_has_gone(filled, folder):
    _, base = filled
    last = next(stopping(base, 1)).fingerprint[:16]
    for path in entry_files(folder):
        age(path, 0 if path.name.startswith(last) else 7200)
    assert tokendex("prune", "--older-than", "1h", "--json").json["entries"] == 3
    assert [len(files(folder, ending)) for ending in ("vocabulary", "eos", "index")] == [1, 1, 1]
    assert (len(masks_files(folder)), tokendex("verify", "--rebuild").status) == (1, 0)
    tokendex("prune", "--older-than", "0s")
    assert files(folder, "*") == []


def test_eviction_leaves_no_entry_without_its_tokens(filled, folder):
    cache, base = filled
    bound = footprint(cache._tiers.disk.store.scan())
    small = IndexCache(folder, max_size=bound)
    for vocabulary in stopping(base, 30, first=400):
        small.get_json_index(NOTE, vocabulary)
        assert footprint(small._tiers.disk.store.scan()) <= bound
    assert small.stats.evictions > 20 and len(files(folder, "eos")) <= len(entry_files(folder)) > 1
    assert tokendex("verify").status == 0
