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
    masks_files,
    masks_on_walks,
    serve,
    tiers,
    unpack,
    wide,
)
from tests.cli.support import tokendex
from tokendex import IndexCache, Vocabulary, compile_index
from tokendex.cache import counters
from tokendex.cache.admin.bundle import export_bundle, import_bundle
from tokendex.cache.entry import read_entry
from tokendex.cache.log import read_log
from tokendex.cache.memoize import signing
from tokendex.cache.memoize.stable import Digester
from tokendex.cache.stores import LAYOUT

VALUE_NAME = signing.value_name(b"secret", b"key")
LETTERS, STOPS = "[a-z0-9]+", [256, 300]


@pytest.fixture(params=sorted({LAYOUT, *(path.name for path in FIXTURES.glob("tokendex-*"))}))
def stored(request):
    return FIXTURES / request.param


@pytest.mark.parametrize("form", ["bundle", "directory"])
def test_an_entry_a_vocabulary_and_an_alias_still_hit(stored, form, folder):
    cache = IndexCache(folder)
    if form == "bundle":
        transfer = import_bundle(cache._tiers.disk.store, str(stored / "bundle.zip"))
        assert (len(transfer.names), transfer.refused) == (3, {})
    else:
        with zipfile.ZipFile(stored / "bundle.zip") as bundle:
            bundle.extractall(folder / stored.name)
    index = cache.get_index(PHONE, TOY)
    assert cache.stats.disk_hits == 1
    assert index.allowed_tokens(index.initial_state).tolist() == [*b"0123456789", 259]
    assert cache._tiers.disk.recall("a tokenizer's digest") == TOY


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
    assert tiers(counters.read_totals(IndexCache(folder)._tiers.disk.store)) == (1, 0, 0, 1)


def test_partial_masks_of_the_first_format_import_and_verify_but_never_serve(folder, caplog):
    cache, vocabulary = IndexCache(folder), wide()
    transfer = import_bundle(cache._tiers.disk.store, str(FIXTURES / "entry-2.zip"))
    assert (len(transfer.names), transfer.refused) == (3, {})
    (path,) = entry_files(folder)
    assert not read_entry(path.name, path.read_bytes()).partial_masks
    serve(cache, NOTES, vocabulary)
    assert (learnt(vocabulary) > 0, caplog.messages) == (True, [])


def test_an_entry_under_the_old_defaults_verifies_but_never_answers_under_the_new(folder):
    assert tokendex("import", FIXTURES / "entry-2.zip").status == 0
    assert tokendex("verify", "--rebuild").status == 0
    cache = IndexCache(folder)
    matcher = cache.get_json_index(NOTE, wide()).matcher()
    assert (tiers(cache.stats), matcher.validate(list(b"{\n  "))) == ((0, 0, 0, 1), 4)
    assert len(entry_files(folder)) == 2


@pytest.mark.parametrize("command", [["clear"], ["prune", "--older-than", "0s"]])
@pytest.mark.parametrize(("bundle", "count"), [("entry-2.zip", 3), ("pieces-2.zip", 5)])
def test_the_commands_look_after_the_partial_masks_of_any_compiler(folder, bundle, count, command):
    assert tokendex("import", FIXTURES / bundle).status == 0
    assert [tokendex(each).status for each in ("list", "prune", "verify")] == [0, 0, 0]
    assert len(list(folder.glob("*/*.*"))) == count
    assert (tokendex(*command).status, list(folder.glob("*/*.*"))) == (0, [])


def test_partial_masks_of_the_second_format_serve_each_set_of_eos_ids(folder, monkeypatch):
    monkeypatch.setattr("tokendex.index.source.COMPILER_REVISION", 4)
    unpack("pieces-2.zip", folder)
    cache, vocabulary = IndexCache(folder), Vocabulary.from_tokenizer(wide(), STOPS)
    assert cache._tiers.disk.find_vocabulary(vocabulary.fingerprint) == vocabulary
    for pattern in LETTERS, f"-{LETTERS}":
        index = cache.get_index(pattern, vocabulary)
        assert masks_on_walks(index) == masks_on_walks(
            compile_index(pattern, Vocabulary.from_tokenizer(wide(), STOPS))
        )
    assert (tiers(cache.stats), learnt(vocabulary)) == ((0, 1, 0, 1), 0)


def test_an_entry_of_the_third_format_serves_with_its_partial_masks(folder, monkeypatch):
    monkeypatch.setattr("tokendex.index.source.COMPILER_REVISION", 4)
    unpack("entry-3.zip", folder)
    masks_files(folder)[0].unlink()
    cache, vocabulary = IndexCache(folder), wide()
    assert serve(cache, LETTERS, vocabulary) == masks_on_walks(compile_index(LETTERS, wide()))
    assert (tiers(cache.stats), learnt(vocabulary)) == ((0, 1, 0, 0), 0)


def write_fixture(scratch, path):
    cache = IndexCache(scratch)
    for vocabulary in (base := wide()), Vocabulary.from_tokenizer(base, STOPS):
        serve(cache, LETTERS, vocabulary)
    cache._tiers.counters.at_exit()
    export_bundle(cache._tiers.disk.store, path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_fixture(scratch, sys.argv[1])
