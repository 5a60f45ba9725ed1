"""A restart recalls a tokenizer's vocabulary from disk, and never a wrong one."""

import pytest

from tests import families
from tests.cache.support import EOS, PHONE, TOKENS, TOY, flip_a_bit, snapshot
from tokendex import IndexCache, Vocabulary

OTHER = Vocabulary([*TOKENS, b"more"], EOS)


def store(folder, **settings):
    return IndexCache(folder, **settings)._tiers.disk


def test_what_is_remembered_is_recalled(folder):
    store(folder).remember("aa", TOY)
    assert store(folder).recall("aa") == TOY
    assert store(folder).recall("bb") is None


@pytest.mark.parametrize("ending", ["alias", "vocabulary"])
@pytest.mark.parametrize("damage", ["flipped", "truncated", "swapped", "missing"])
def test_a_damaged_or_misplaced_file_is_a_miss_and_is_replaced(folder, ending, damage):
    disk = store(folder)
    disk.remember("aa", TOY)
    (path,) = folder.glob(f"*/*.{ending}")
    disk.remember("bb", OTHER)
    (other,) = set(folder.glob(f"*/*.{ending}")) - {path}
    {
        "flipped": lambda: flip_a_bit(path, 20),
        "truncated": lambda: path.write_bytes(path.read_bytes()[:-1]),
        "swapped": lambda: path.write_bytes(other.read_bytes()),
        "missing": path.unlink,
    }[damage]()
    assert disk.recall("aa") is None
    disk.remember("aa", TOY)
    assert disk.recall("aa") == TOY


def test_a_store_that_cannot_write_raises_nothing(folder, tmp_path):
    (tmp_path / "file").touch()
    before = snapshot(tmp_path)
    for disk in store(folder, read_only=True), store(tmp_path / "file"), store(folder, max_size=10):
        disk.remember("aa", TOY)
        assert disk.recall("aa") is None
    assert snapshot(tmp_path) == before


def test_a_tokenizer_is_read_once_and_stored_once(folder):
    IndexCache(folder).get_index(PHONE, families.fresh_tokenizer("smollm2"))
    assert len(list(folder.glob("*/*.vocabulary"))) == 1
    cache, recalled = IndexCache(folder), []
    recall = cache._tiers.disk.recall
    cache._tiers.disk.recall = lambda digest: recalled.append(recall(digest)) or recalled[-1]
    index = cache.get_index(PHONE, families.fresh_tokenizer("smollm2"))
    assert recalled == [index.vocabulary] == [families.vocabulary("smollm2")]
