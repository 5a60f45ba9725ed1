"""Files that an earlier release wrote still read, under the same names.

They run on the files of every layout. So a release that changes a format must take a new layout, and still
read or migrate the earlier ones. `python -m tests.cache.test_formats` writes the files of a new layout; those
of a released one are never written again.
"""

import os
import pickle
import shutil
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.cache.support import PHONE, ROOT, TOY, tiers
from tokendex import IndexCache
from tokendex.cache import counters, keys, signing
from tokendex.cache.bundle import export_bundle, import_bundle
from tokendex.cache.log import read_log
from tokendex.cache.stable import Digester
from tokendex.cache.stores import LAYOUT

FIXTURES = ROOT / "tests/fixtures/cache" / LAYOUT
VALUE_NAME = signing.value_name(b"secret", b"key")


@pytest.fixture(params=sorted({LAYOUT, *os.listdir(FIXTURES.parent)}))
def stored(request):
    return FIXTURES.parent / request.param


@pytest.mark.parametrize("form", ["bundle", "directory"])
def test_an_entry_a_vocabulary_and_an_alias_still_hit(stored, form, folder, monkeypatch):
    monkeypatch.setattr(keys, "COMPILER_REVISION", 1)
    cache = IndexCache(folder)
    if form == "bundle":
        transfer = import_bundle(cache._disk.store, str(stored / "bundle.zip"))
        assert (len(transfer.names), transfer.refused) == (3, {})
    else:
        with zipfile.ZipFile(stored / "bundle.zip") as bundle:
            bundle.extractall(folder / stored.name)
    index = cache.get_index(PHONE, TOY)
    assert cache.stats.disk_hits == 1
    assert index.allowed_tokens(index.initial_state).tolist() == [*b"0123456789", 259]
    assert cache._disk.recall("a tokenizer's digest") == TOY


def test_a_value_still_passes_its_signature(stored):
    pickled = signing.unpack_value(b"secret", VALUE_NAME, (stored / "value.bin").read_bytes())
    assert pickle.loads(pickled) == {"answer": 42}


def test_arguments_keep_their_digest():
    digest = Digester().digest([None, True, 1, 1.5, "a", b"a", {"a": (1,)}, {2, 1}, TOY])
    assert digest.hex()[:32] == "e9e1633816944b545f25092e039e8f45"


def test_a_log_and_the_counts_still_read(stored, folder):
    look_ups, unreadable = read_log((stored / "log.jsonl").read_bytes().splitlines())
    assert ([(each.outcome, each.parts.source.text) for each in look_ups], unreadable) == (
        [("miss", PHONE)],
        [],
    )
    shutil.copytree(stored, folder / stored.name)
    assert tiers(counters.read_totals(IndexCache(folder)._disk.store)) == (1, 0, 0, 1)


def write_fixtures(scratch):
    shutil.rmtree(FIXTURES, ignore_errors=True)
    os.makedirs(FIXTURES)
    cache = IndexCache(scratch, log=FIXTURES / "log.jsonl")
    cache.get_index(PHONE, TOY), cache.get_index(PHONE, TOY)
    cache._counters.flush()
    cache._disk.remember("a tokenizer's digest", TOY)
    export_bundle(cache._disk.store, str(FIXTURES / "bundle.zip"))
    shutil.copy(Path(scratch, LAYOUT, "counters"), FIXTURES)
    value = signing.pack_value(b"secret", VALUE_NAME, pickle.dumps({"answer": 42}))
    (FIXTURES / "value.bin").write_bytes(value)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_fixtures(scratch)
