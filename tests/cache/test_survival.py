"""Whatever happens to the directory, a request gets the right index."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.cache.support import (
    PHONE,
    ROOT,
    TOY,
    Trap,
    age,
    entry_files,
    finish,
    flip_a_bit,
    is_right,
    run,
    start,
    wait_for,
)
from tokendex import IndexCache
from tokendex.index import regex_source
from tokendex.tokenizers import vocabulary_to_bytes

THREE_REQUESTS = """
cache = IndexCache()
right = [is_right(cache.get_index(pattern, TOY), pattern) for pattern in (PHONE, "yes|no", "[a-c]+")]
report([all(right), cache.stats.disk_hits, cache.stats.misses])
"""
# Another user may not be able to read this Python's own files, so all that is needed is imported first.
BECOME_NOBODY = """
import logging, pwd, tempfile, platformdirs
with tempfile.TemporaryDirectory() as scratch:
    IndexCache(scratch).get_index(PHONE, TOY)
if os.geteuid() == 0:
    os.setgid(54321), os.setuid(54321)
"""


@pytest.fixture
def open_folder():
    """Unlike `tmp_path`, other users can reach it."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.mark.slow
def test_the_stress_script_finds_nothing_wrong():
    sizes = ["--kills", "130", "--damaged", "300", "--processes", "16", "--seed", "1"]
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/stress.py", *sizes], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "A kill came before each of the" in done.stdout
    assert all(kind in done.stdout for kind in (".index", ".part", ".pieces", ".vocabulary"))
    assert "0 wrong indexes, 0 failed requests, 0 broken files, 0 leftovers, 1 compile" in done.stdout


def test_no_bit_of_an_entry_can_flip_unnoticed(folder):
    cache = IndexCache(folder)
    cache.get_index("yes|no", TOY)
    (path,) = entry_files(folder)
    sound = path.read_bytes()
    key = regex_source("yes|no").key(TOY.fingerprint)
    assert cache._tiers.read_disk(key, TOY) is not None
    for at in range(len(sound)):
        for damaged in sound[:at], sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :]:
            path.write_bytes(damaged)
            assert cache._tiers.read_disk(key, TOY) is None


@pytest.mark.parametrize("damage", ["empty", "pickle", "another key", "another payload", "pipe", "dead link"])
def test_a_damaged_or_foreign_file_is_a_miss_and_is_replaced(folder, tmp_path, damage):
    other = IndexCache(folder).get_index("yes|no", TOY)
    (other_path,) = entry_files(folder)
    index = IndexCache(folder).get_index(PHONE, TOY)
    (path,) = set(entry_files(folder)) - {other_path}
    spliced = path.read_bytes().replace(index.to_bytes(), other.to_bytes())
    path.unlink()
    {
        "empty": path.touch,
        "pickle": lambda: path.write_bytes(pickle.dumps(Trap(tmp_path / "ran"))),
        "another key": lambda: path.write_bytes(other_path.read_bytes()),
        "another payload": lambda: path.write_bytes(spliced),
        "pipe": lambda: os.mkfifo(path),
        "dead link": lambda: path.symlink_to(tmp_path / "ran"),
    }[damage]()
    for misses in 1, 0:
        cache = IndexCache(folder)
        assert is_right(cache.get_index(PHONE, TOY), PHONE)
        assert cache.stats.misses == misses
    assert not (tmp_path / "ran").exists()


def test_damage_to_every_file_at_once_warns_once_and_heals(folder, caplog):
    cache = IndexCache(folder, max_memory=0)
    for _ in range(2):
        for path in folder.glob("*/*"):
            if path.is_file():
                path.write_bytes(b"\xff" * 7)
        for pattern in PHONE, "yes|no":
            assert is_right(cache.get_index(pattern, TOY), pattern)
    assert [(record.name, record.levelname) for record in caplog.records] == [("tokendex.cache", "WARNING")]
    assert next(folder.glob("*/*.vocabulary")).read_bytes() == vocabulary_to_bytes(TOY)


def test_a_damaged_vocabulary_is_replaced_with_the_next_entry(folder):
    IndexCache(folder).get_index(PHONE, TOY)
    (path,) = folder.glob("*/*.vocabulary")
    flip_a_bit(path)
    IndexCache(folder).get_index("yes", TOY)
    assert path.read_bytes() == vocabulary_to_bytes(TOY)


def test_a_read_only_directory_still_hits_and_warns_once(open_folder):
    run("os.umask(0o022); get_index(PHONE, TOY)", TOKENDEX_CACHE_DIR=open_folder)
    for path in [open_folder, *open_folder.rglob("*")]:
        path.chmod(0o555 if path.is_dir() else 0o444)
    result, warnings = run(BECOME_NOBODY + THREE_REQUESTS, TOKENDEX_CACHE_DIR=open_folder)
    assert result == [True, 1, 2]
    assert ["Permission denied" in line for line in warnings] == [True]


def test_a_full_disk_warns_once_and_leaves_no_part_of_a_file(folder):
    IndexCache(folder).get_index(PHONE, TOY)
    fill = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    result, warnings = run(fill + THREE_REQUESTS, PYTHONDONTWRITEBYTECODE=1)
    assert result == [True, 1, 2]
    assert ["Cannot store" in line for line in warnings] == [True]
    assert len(entry_files(folder)) == 1
    assert not list(folder.glob("*/work/*"))


@pytest.mark.parametrize("home", ["unknown", "missing"])
def test_a_user_with_no_home_is_served_from_memory(open_folder, home):
    (open_folder / "work").mkdir()
    (open_folder / "work").chmod(0o777)
    open_folder.chmod(0o555)
    # For a user other than root, the test cannot take an id that has no account.
    no_account = "pwd.getpwuid = {}.__getitem__ if os.geteuid() != 54321 else pwd.getpwuid"
    result, warnings = run(
        BECOME_NOBODY + no_account + THREE_REQUESTS,
        open_folder / "work",
        HOME=open_folder / "missing" if home == "missing" else None,
        XDG_CACHE_HOME=None,
        TOKENDEX_CACHE_DIR=None,
    )
    assert result == [True, 0, 3]
    assert ["TOKENDEX_CACHE_DIR" in line for line in warnings] == [True]
    assert not list((open_folder / "work").iterdir())


def test_a_default_directory_that_another_user_owns_is_not_trusted(tmp_path):
    variables = {"HOME": tmp_path, "XDG_CACHE_HOME": None, "TOKENDEX_CACHE_DIR": None}
    directory, _ = run("get_index(PHONE, TOY); report(IndexCache()._tiers.disk.store.directory)", **variables)
    if os.geteuid() == 0:
        os.chown(directory, 54321, 54321)
    result, warnings = run("os.geteuid = lambda: 0" + THREE_REQUESTS, **variables)
    assert result == [True, 0, 3]
    assert ["belongs to another user" in line for line in warnings] == [True]


@pytest.mark.parametrize("place", ["", "tokendex-v1", "tokendex-v1/work"])
def test_a_file_where_a_directory_should_be_warns_once_and_is_left_alone(folder, place):
    (folder / place).parent.mkdir(parents=True, exist_ok=True)
    (folder / place).write_text("mine")
    result, warnings = run(THREE_REQUESTS + "cache.clear()")
    assert result == [True, 0, 3]
    assert ["Cannot store" in line for line in warnings] == [True]
    assert (folder / place).read_text() == "mine"


def test_clear_and_removal_of_the_directory_during_use_fail_no_request(folder, tmp_path):
    clearer = start(
        """
        import shutil
        while not os.path.exists("stop"):
            IndexCache().clear()
            time.sleep(0.002)
            shutil.rmtree(os.environ["TOKENDEX_CACHE_DIR"], ignore_errors=True)
            Path("started").touch()
        """,
        tmp_path,
    )
    try:
        wait_for(tmp_path / "started")
        cache = IndexCache(folder, max_memory=0)
        for pattern in 100 * [PHONE, "yes|no"]:
            assert is_right(cache.get_index(pattern, TOY), pattern)
    finally:
        (tmp_path / "stop").touch()
        finish(clearer)
    assert cache.stats.misses > 2
    cache.get_index("[a-c]", TOY)
    assert entry_files(folder)


def test_without_locks_leftovers_go_by_their_age(folder):
    IndexCache(folder).get_index(PHONE, TOY)
    (entry,) = entry_files(folder)
    old, young = (entry.parent / "work" / f"{entry.name}.{mark}.tmp" for mark in "ab")
    old.touch(), young.touch()
    age(old, 3600)
    run("forbid_locks(); get_index('yes', TOY)")
    assert (old.exists(), young.exists()) == (False, True)


def test_a_link_in_the_cache_never_leads_a_write_out_of_it(folder, tmp_path):
    (folder / "tokendex-v1").mkdir(parents=True)
    (tmp_path / "outside").write_text("mine")
    for name in "usage", "counters":
        (folder / "tokendex-v1" / name).symlink_to(tmp_path / "outside")
    assert run(THREE_REQUESTS) == ([True, 0, 3], [])
    assert (tmp_path / "outside").read_text() == "mine"


def test_a_huge_foreign_file_is_replaced_without_being_read(folder, caplog):
    IndexCache(folder).get_index(PHONE, TOY)
    (path,) = entry_files(folder)
    os.truncate(path, 3 << 30)
    assert is_right(IndexCache(folder).get_index(PHONE, TOY), PHONE)
    assert "larger than max_size" in caplog.text
    assert path.stat().st_size < 10_000


def test_a_process_that_ends_does_not_bring_back_a_removed_directory(folder):
    run("import shutil; get_index(PHONE, TOY), get_index(PHONE, TOY); shutil.rmtree('cache')", folder.parent)
    assert not folder.exists()
