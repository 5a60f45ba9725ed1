"""Files that an earlier release wrote still read, under the same names.

A release that changes a format must give it new names, and still read or migrate the earlier ones.
`python -m tests.cache.test_formats FILE` writes a bundle in the present formats. The fixtures of a released
format are never written again.
"""

import pickle
import shutil
import sys
import tempfile
import zipfile

import pytest

from tests.cache.support import (
    FIXTURES,
    NOTE,
    NOTES,
    PHONE,
    TOY,
    entry_files,
    learnt,
    masks_on_walks,
    tiers,
    wide,
)
from tokendex import IndexCache, compile_json_index
from tokendex.cache import counters, keys
from tokendex.cache.admin.bundle import export_bundle, import_bundle
from tokendex.cache.entry import read_entry
from tokendex.cache.log import read_log
from tokendex.cache.memoize import signing
from tokendex.cache.memoize.stable import Digester
from tokendex.cache.stores import LAYOUT

VALUE_NAME = signing.value_name(b"secret", b"key")


@pytest.fixture(params=sorted({LAYOUT, *(path.name for path in FIXTURES.glob("tokendex-*"))}))
def stored(request):
    return FIXTURES / request.param


@pytest.mark.parametrize("form", ["bundle", "directory"])
def test_an_entry_a_vocabulary_and_an_alias_still_hit(stored, form, folder):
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


def test_an_entry_with_pieces_and_the_shared_pieces_still_serve(folder, monkeypatch, caplog):
    monkeypatch.setattr(keys, "COMPILER_REVISION", 3)
    cache, vocabulary = IndexCache(folder), wide()
    transfer = import_bundle(cache._disk.store, str(FIXTURES / "entry-2.zip"))
    assert (len(transfer.names), transfer.refused) == (3, {})
    (path,) = entry_files(folder)
    assert read_entry(path.name, path.read_bytes()).pieces
    for schema in NOTE, NOTES:
        index = cache.get_json_index(schema, vocabulary)
        assert masks_on_walks(index) == masks_on_walks(compile_json_index(schema, wide()))
    assert (tiers(cache.stats), learnt(vocabulary), caplog.messages) == ((0, 1, 0, 1), 0, [])


def write_fixture(scratch, path):
    cache = IndexCache(scratch)
    cache.get_json_index(NOTE, wide())
    export_bundle(cache._disk.store, path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_fixture(scratch, sys.argv[1])
