"""Many ask for one cold key: one compiles, and the others wait, but never for ever."""

import errno
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cache.support import PHONE, TOY, finish, is_right, run, start, wait_for
from tokendex import IndexCache
from tokendex.cache import index_cache
from tokendex.index import regex_source

# A wait of this length would outlast the tests' own time-outs.
FOR_EVER = 100_000
HOLD = """
    before_each_compile(lambda pattern: (Path("holding").touch(), time.sleep(600)))
    get_index(PHONE, TOY)
"""
ASK = """
    from concurrent.futures import ThreadPoolExecutor

    before_each_compile(lambda pattern: time.sleep(0.3))
    cache = IndexCache()
    Path(f"ready-{os.getpid()}").touch()
    wait_for("go")
    with ThreadPoolExecutor(4) as threads:
        indexes = list(threads.map(lambda _: cache.get_index(PHONE, TOY), range(4)))
    assert all(is_right(index, PHONE) for index in indexes)
    report(cache.stats.misses)
"""


def start_crowd(cwd, first="pass", **variables):
    """Three processes of four threads each, all let go at once."""
    crowd = [start(f"    {first}{ASK}", cwd, **variables) for _ in range(3)]
    for process in crowd:
        wait_for(cwd / f"ready-{process.pid}")
    (cwd / "go").touch()
    return crowd


def compiles(crowd):
    return sum(finish(process)[0] for process in crowd)


@pytest.fixture
def holder(folder, tmp_path):
    """A process in the middle of compiling PHONE."""
    with start(HOLD, tmp_path) as process:
        try:
            wait_for(tmp_path / "holding")
            yield process
        finally:
            process.kill()


def test_one_of_many_processes_and_threads_compiles(folder, tmp_path):
    assert compiles(start_crowd(tmp_path, TOKENDEX_LOCK_TIMEOUT=FOR_EVER)) == 1


def test_one_takes_over_as_soon_as_the_holder_dies(holder, tmp_path):
    crowd = start_crowd(tmp_path, TOKENDEX_LOCK_TIMEOUT=FOR_EVER)
    time.sleep(0.7)
    assert [process.poll() for process in crowd] == [None] * 3
    holder.kill()
    assert compiles(crowd) == 1


@pytest.mark.slow
def test_one_takes_over_when_the_holder_hangs(holder, tmp_path):
    holder.send_signal(signal.SIGSTOP)
    assert compiles(start_crowd(tmp_path, TOKENDEX_LOCK_TIMEOUT=3)) == 1


def test_another_key_does_not_wait_and_clear_does_not_break_the_lock(holder, folder):
    assert run("report(is_right(get_index('yes', TOY), 'yes'))", TOKENDEX_LOCK_TIMEOUT=FOR_EVER)[0]
    IndexCache(folder).clear()
    assert len(list(folder.glob("*/work/*.lock"))) == 1


def test_a_file_system_without_locks_costs_double_work_and_nothing_more(folder, tmp_path):
    results = [finish(process) for process in start_crowd(tmp_path, "forbid_locks()")]
    assert 1 <= sum(misses for misses, _ in results) <= 3
    assert all(["no locks" in line for line in warnings] == [True] for _, warnings in results)
    cache = IndexCache(folder)
    cache.get_index(PHONE, TOY)
    assert cache.stats.disk_hits == 1


def test_a_file_system_that_calls_every_lock_taken_delays_a_request_and_no_more(folder):
    script = """
        forbid_locks(errno.EAGAIN)
        signal.alarm(60)
        report(is_right(get_index(PHONE, TOY), PHONE))
    """
    assert run(script, TOKENDEX_LOCK_TIMEOUT=0.05)[0] is True


def test_threads_with_no_disk_wait_for_their_own_key_only(folder, monkeypatch):
    cache, real = IndexCache(folder, read_only=True, lock_timeout=FOR_EVER), index_cache.compile_source
    compiling, release = threading.Event(), threading.Event()

    def slowly(source, *args):
        if source.text == PHONE:
            compiling.set()
            assert release.wait(60)
        return real(source, *args)

    monkeypatch.setattr(index_cache, "compile_source", slowly)
    with ThreadPoolExecutor(8) as threads:
        waiting = [threads.submit(cache.get_index, PHONE, TOY) for _ in range(8)]
        assert compiling.wait(60)
        assert is_right(cache.get_index("yes", TOY), "yes")
        release.set()
    assert len({id(future.result()) for future in waiting}) == 1
    assert (cache.stats.misses, cache.stats.hits) == (2, 7)


def test_a_child_forked_during_a_compile_inherits_no_lock(folder, tmp_path):
    """The parent dies holding the key. If the child held a copy of any lock, it would wait for itself."""
    script = """
        import threading

        parent, cache = os.getpid(), IndexCache()

        def hold(pattern):
            if os.getpid() == parent:
                with cache._tiers.memory._lock, cache._tiers.counters._lock:
                    Path("holding").touch(), time.sleep(600)

        before_each_compile(hold)
        threading.Thread(target=cache.get_index, args=(PHONE, TOY), daemon=True).start()
        wait_for("holding")
        if os.fork():
            os._exit(0)
        signal.alarm(60)
        report([is_right(cache.get_index(PHONE, TOY), PHONE), cache.stats.misses])
    """
    assert run(script, tmp_path, TOKENDEX_LOCK_TIMEOUT=FOR_EVER)[0] == [True, 1]


def test_a_thread_that_waited_does_not_hide_the_miss_from_the_log(folder, tmp_path, monkeypatch):
    cache = IndexCache(folder, log=tmp_path / "log")
    with ThreadPoolExecutor(1) as thread:  # It asks while the first is still writing the entry.
        monkeypatch.setattr(
            cache._tiers.disk, "write_entry", lambda *_: thread.submit(cache.get_index, PHONE, TOY).result()
        )
        cache.get_index(PHONE, TOY)
    assert (cache.stats.misses, cache.stats.memory_hits) == (1, 1)
    assert [json.loads(line)["outcome"] for line in (tmp_path / "log").read_text().splitlines()] == ["miss"]


def test_a_signal_handler_that_interrupts_a_look_up_does_not_wait_for_it(folder):
    script = """
        cache = IndexCache()
        signal.signal(signal.SIGUSR1, lambda *_: report(is_right(cache.get_index(PHONE, TOY), PHONE)))
        signal.alarm(60)
        with cache._tiers.memory._lock, cache._tiers.counters._lock:
            signal.raise_signal(signal.SIGUSR1)
    """
    assert run(script)[0] is True


def test_a_lock_file_that_was_there_before_never_becomes_the_entry(folder, tmp_path):
    """It may hold what a killed writer left, or be a link to somebody's file."""
    cache, other = IndexCache(folder), tmp_path / "other"
    cache.get_index("yes|no", TOY)
    other.write_bytes(b"x" * 100_000)
    name = regex_source(PHONE).key(TOY.fingerprint).digest
    os.link(other, f"{cache._tiers.disk.store.root}work/{name}.index.0.lock")
    cache.get_index(PHONE, TOY)
    assert (other.read_bytes(), list(folder.glob("*/work/*"))) == (b"x" * 100_000, [])
    assert is_right((later := IndexCache(folder)).get_index(PHONE, TOY), PHONE) and later.stats.disk_hits == 1


def test_where_an_open_file_cannot_be_renamed_the_entry_is_still_stored(folder, monkeypatch):
    def replace(source, target, replace=os.replace):
        if source.endswith(".lock"):
            raise PermissionError(errno.EACCES, "It is open")
        replace(source, target)

    (cache := IndexCache(folder)).get_index("yes|no", TOY)
    monkeypatch.setattr(os, "replace", replace)
    cache.get_index(PHONE, TOY)
    (later := IndexCache(folder)).get_index(PHONE, TOY)
    assert (cache.stats.store_faults, later.stats.disk_hits, list(folder.glob("*/work/*"))) == (0, 1, [])


@pytest.mark.parametrize("can_rename", [True, False])
def test_a_write_that_fails_only_as_its_file_closes_fails_no_request(folder, monkeypatch, can_rename):
    """As one over a quota does on NFS."""

    def close(descriptor, close=os.close):
        is_entry = descriptor in written
        close(descriptor)
        written.discard(descriptor)
        if is_entry:
            raise OSError(errno.EDQUOT, "Over the quota")

    def write(descriptor, data, write=os.write):
        if bytes(data).startswith(b"TDXENTR"):
            written.add(descriptor)
        return write(descriptor, data)

    cache, written = IndexCache(folder), set()
    cache.get_index("yes|no", TOY)
    with monkeypatch.context() as patch:
        patch.setattr(os, "close", close)
        patch.setattr(os, "write", write)
        if not can_rename:
            patch.setattr(os, "replace", lambda source, target: os.rename(source, f"{source}/{target}"))
        index = cache.get_index(PHONE, TOY)
    assert is_right(index, PHONE) and (cache.stats.store_faults, list(folder.glob("*/work/*"))) == (1, [])
