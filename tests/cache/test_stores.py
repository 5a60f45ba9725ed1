"""One contract for the three stores, and a fleet that shares entries through two of them."""

import contextlib
import random
import signal
import socket
import sqlite3
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import diskcache
import pytest

from tests.cache.support import PHONE, TOY, Trap, entry_files, is_right, run, snapshot, start, wait_for
from tokendex import IndexCache, compile_index
from tokendex.cache.entry import KeyParts, pack_entry
from tokendex.cache.stores import LAYOUT, Store, shared
from tokendex.cache.stores.files import FileStore
from tokendex.index import regex_source

NAME, OTHER_NAME = f"{'a' * 64}.value", f"{'b' * 64}.value"
# Generous, so that a busy machine does not look like a slow server.
PATIENT = {"shared_timeout": 30}


@pytest.fixture(params=["redis", "diskcache"])
def url(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("server").url
    return f"diskcache://{tmp_path / 'shared'}"


@pytest.mark.parametrize("kind", ["files", "redis", "diskcache"])
def test_each_store_keeps_the_contract(kind, request, tmp_path):
    def connect():
        if kind == "files":
            return FileStore(str(tmp_path), 1 << 30)
        url = request.getfixturevalue("server").url if kind == "redis" else f"diskcache://{tmp_path}"
        return shared.open_store(url, 30)

    store, another = connect(), connect()
    assert isinstance(store, Store)
    assert store.get(NAME) is None
    for data in b"one", b"", bytes(range(256)), random.Random(0).randbytes(3_000_000):
        store.put(NAME, data)
        assert type(another.get(NAME)) is bytes
        assert another.get(NAME) == data
    assert store.get(OTHER_NAME) is None

    def write_and_read(byte):
        store.put(OTHER_NAME, bytes([byte]) * 100_000)
        return another.get(OTHER_NAME)

    with ThreadPoolExecutor(4) as threads:
        seen = set(threads.map(write_and_read, range(40))) - {None}
    assert seen and all(data == data[:1] * 100_000 for data in seen)


@pytest.mark.slow
def test_one_machine_s_compile_is_every_machine_s_hit(url, tmp_path):
    script = """
        cache = IndexCache()
        report([is_right(cache.get_index(PHONE, TOY), PHONE), *tiers(cache.stats)])
    """
    settings = {"TOKENDEX_SHARED": url, "TOKENDEX_SHARED_TIMEOUT": 30}
    results = [run(script, TOKENDEX_CACHE_DIR=tmp_path / machine, **settings) for machine in "abb"]
    assert results == [([True, 0, 0, 0, 1], []), ([True, 0, 0, 1, 0], []), ([True, 0, 1, 0, 0], [])]


def test_a_damaged_shared_entry_is_a_miss_and_is_replaced(url, tmp_path):
    first, store = IndexCache(tmp_path / "a", shared=url, **PATIENT), shared.open_store(url, 30)
    first.get_index(PHONE, TOY), first.get_index("yes", TOY)
    one, other = entry_files(tmp_path / "a")
    store.put(one.name, other.read_bytes())
    store.put(other.name, b"rubbish")
    for machine, misses in ("b", 2), ("c", 0):
        cache = IndexCache(tmp_path / machine, shared=url, **PATIENT)
        assert all(is_right(cache.get_index(pattern, TOY), pattern) for pattern in (PHONE, "yes"))
        assert cache.stats.misses == misses


def test_a_shared_entry_with_a_right_checksum_is_still_checked_within(tmp_path):
    store, parts = DictStore(), KeyParts.of(regex_source(PHONE).key(TOY.fingerprint), TOY)
    payload = compile_index(PHONE, TOY).to_bytes()
    store.put(parts.name, pack_entry(parts, payload[:-1] + b"\xff", 0))
    cache = IndexCache(tmp_path, shared=store, **PATIENT)
    assert is_right(cache.get_index(PHONE, TOY), PHONE)
    assert cache.stats.misses == 1


def test_a_read_only_cache_reads_the_shared_store_and_never_writes_it(url, tmp_path):
    IndexCache(tmp_path / "a", shared=url, **PATIENT).get_index(PHONE, TOY)
    for _ in range(2):
        cache = IndexCache(tmp_path / "b", shared=url, read_only=True, **PATIENT)
        cache.get_index(PHONE, TOY), cache.get_index("yes", TOY)
        assert (cache.stats.shared_hits, cache.stats.misses) == (1, 1)


@pytest.mark.slow
def test_a_shared_store_works_after_fork(url, folder):
    script = """
        cache = IndexCache(max_size=0, max_memory=0)
        cache.get_index(PHONE, TOY)
        child = os.fork()
        for _ in range(20):
            cache.get_index(PHONE, TOY)
        if not child:
            os._exit(cache.stats.shared_hits)
        report([cache.stats.shared_hits, os.waitstatus_to_exitcode(os.wait()[1])])
    """
    assert run(script, TOKENDEX_SHARED=url, TOKENDEX_SHARED_TIMEOUT=30)[0] == [20, 20]


class DictStore(dict):
    def put(self, name, data):
        self[name] = data


def test_any_object_with_get_and_put_is_a_store(tmp_path):
    store = DictStore()
    caches = [IndexCache(tmp_path / machine, shared=store, **PATIENT) for machine in "ab"]
    assert all(is_right(cache.get_index(PHONE, TOY), PHONE) for cache in caches)
    assert [cache.stats.shared_hits for cache in caches] == [0, 1]


def three_requests(folder, url):
    cache = IndexCache(folder, shared=url, shared_timeout=0.3)
    assert all(is_right(cache.get_index(pattern, TOY), pattern) for pattern in (PHONE, "yes", "no"))
    return cache


@pytest.mark.parametrize("fault", ["down", "frozen", "wrong password"])
def test_a_real_server_s_fault_is_logged_once_and_without_the_password(server, folder, caplog, fault):
    caplog.set_level("DEBUG", "tokendex")
    if fault == "down":
        server.stop()
    elif fault == "frozen":
        server.process.send_signal(signal.SIGSTOP)
    cache = three_requests(folder, server.url.replace("@", "x@" if fault == "wrong password" else "@"))
    assert [f"redis://127.0.0.1:{server.port}/0" in message for message in caplog.messages] == [True]
    assert server.password not in caplog.text + repr(cache) + repr(cache.__reduce__())


@contextlib.contextmanager
def impostor(answer):
    """A server on loopback that calls `answer(connection)`. Yields its URL and the connections so far."""
    connections = []

    def serve():
        with contextlib.suppress(OSError):
            while True:
                connections.append(listener.accept()[0])
                with contextlib.suppress(OSError):
                    answer(connections[-1])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"redis://user:s3cret@127.0.0.1:{listener.getsockname()[1]}", connections
        with contextlib.suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)
        for connection in connections:
            connection.close()


def trickle(connection):
    connection.sendall(b"$1000000\r\n")
    while True:
        connection.sendall(b"x")
        time.sleep(0.02)


def echo_as_an_error(connection):
    connection.sendall(b"-ERR " + connection.recv(1000).replace(b"\r\n", b" ") + b"\r\n")


@pytest.mark.parametrize(
    "answer", [trickle, echo_as_an_error, lambda connection: connection.sendall(b"HTTP/1.1 400\r\n\r\n")]
)
def test_a_server_that_is_slow_or_talks_rubbish_is_tried_once_and_then_left_alone(folder, caplog, answer):
    with impostor(answer) as (url, connections):
        three_requests(folder, url)
        assert len(connections) == 1
    assert len(caplog.messages) == 1
    assert "s3cret" not in caplog.text


def test_a_store_that_has_rested_is_tried_again(tmp_path, monkeypatch):
    store = DictStore()
    store.get = lambda name: 1 / 0
    cache = three_requests(tmp_path, store)
    del store.get
    cache.get_index("a", TOY)
    assert not store
    later = types.SimpleNamespace(monotonic=lambda: time.monotonic() + shared.REST_SECONDS)
    monkeypatch.setattr(shared, "time", later)
    cache.get_index("b", TOY)
    assert len(store) == 1


@pytest.mark.parametrize(
    ("url", "label"),
    [
        ("redis://:s3cret@host:6379/2", "redis://host:6379/2"),
        ("rediss://user:s3/c#r@et@[::1]:1", "rediss://[::1]:1"),
        ("valkey://host?password=s3cret", "valkey://host"),
        ("redis://host?password=s3@cret", "redis://..."),
        ("redis://user:s3cret", "redis://..."),
        ("redis+sentinel://:s3cret@a:1,b/main/2?sentinel_password=s3cret", "redis+sentinel://a:1,b/main/2"),
        ("unix:///run/redis.sock?password=s3cret", "unix:///run/redis.sock"),
    ],
)
def test_no_spelling_of_a_url_shows_its_password(url, label):
    assert shared.describe(url) == label


def test_a_url_that_is_refused_is_not_repeated(folder, monkeypatch, caplog):
    monkeypatch.setenv("TOKENDEX_SHARED", "reddis://:s3cret@host")
    IndexCache()
    assert "TOKENDEX_SHARED must be" in caplog.text
    assert "s3cret" not in caplog.text


def test_diskcache_is_never_asked_to_unpickle(tmp_path):
    with diskcache.Cache(tmp_path) as theirs:
        theirs[f"{LAYOUT}:{NAME}"] = Trap(tmp_path / "ran")
    assert shared.open_store(f"diskcache://{tmp_path}", 30).get(NAME) is None
    assert not (tmp_path / "ran").exists()


def test_a_truncated_diskcache_file_is_not_a_hit(tmp_path):
    store = shared.open_store(f"diskcache://{tmp_path}", 30)
    store.put(NAME, bytes(100_000))
    (path,) = tmp_path.rglob("*.val")
    path.write_bytes(path.read_bytes()[:-1])
    assert store.get(NAME) is None


def test_a_diskcache_row_cannot_make_us_remove_a_file_elsewhere(tmp_path):
    store, bystander = shared.open_store(f"diskcache://{tmp_path / 'shared'}", 30), tmp_path / "bystander"
    bystander.touch()
    store.put(NAME, bytes(100_000))
    with contextlib.closing(sqlite3.connect(tmp_path / "shared/cache.db")) as database, database:
        database.execute("UPDATE Cache SET filename = '../bystander'")
    store.put(NAME, b"new")
    assert bystander.exists()


@pytest.mark.parametrize("is_held_open", [False, True])
def test_a_read_only_cache_leaves_a_diskcache_directory_as_it_is(tmp_path, is_held_open):
    """The writer is another process: SQLite's connections within one share their files."""
    theirs, url = tmp_path / "shared", f"diskcache://{tmp_path / 'shared'}"
    script = f"""
        import diskcache

        held = {is_held_open} and diskcache.Cache("shared")
        cache = IndexCache("a", shared={url!r}, shared_timeout=30)
        cache.get_index(PHONE, TOY), cache._tiers.shared.put({NAME!r}, bytes(100_000))
        Path("written").touch(), wait_for("read")
    """
    with start(script, tmp_path) as writer:
        try:
            wait_for(tmp_path / "written")
            before, cache = (
                snapshot(theirs),
                IndexCache(tmp_path / "b", shared=url, read_only=True, **PATIENT),
            )
            cache.get_index(PHONE, TOY), cache.get_index("yes", TOY)
            assert (cache.stats.shared_hits, cache._tiers.shared.get(NAME)) == (1, bytes(100_000))
            assert snapshot(theirs) == before
        finally:
            writer.kill()
