"""Real Redis servers that are full, crowded, behind TLS, in a cluster or behind sentinels."""

import contextlib
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.cache.conftest import Server, free_port
from tests.cache.support import TOY, is_right, wait_until
from tokendex import IndexCache
from tokendex.cache.stores import shared

PATTERNS = [f"a{{{count}}}" for count in range(1, 21)]


def ask_all(url, patterns=PATTERNS):
    """As a new machine does. It has no room on disk, so each hit is the shared store's."""
    cache = IndexCache(shared=url, shared_timeout=30, max_size=0)
    assert all(is_right(cache.get_index(pattern, TOY), pattern) for pattern in patterns)
    return cache.stats


def about_the_store(caplog):
    assert Server.password not in caplog.text
    return [message for message in caplog.messages if "shared store" in message]


@pytest.fixture(autouse=True)
def private(folder):
    """No test here shares a directory with another."""


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["CONFIG", "SET", "maxmemory", 1], "it is full"),
        (["REPLICAOF", "127.0.0.1", "{port}"], "it is a replica"),
        (["ACL", "SETUSER", "default", "-set"], "lacks a permission"),
    ],
)
def test_a_server_that_refuses_writes_still_gives_hits(server, caplog, command, cause):
    ask_all(server.url)
    server.ask(*(str(word).format(port=server.port) for word in command))
    assert ask_all(server.url, ["new", *PATTERNS, "newer"]).shared_hits == len(PATTERNS)
    assert [cause in message for message in about_the_store(caplog)] == [True]


@pytest.mark.slow
def test_hundreds_of_threads_share_one_server(server, caplog):
    patterns = [f"a{{{count}}}" for count in range(150)]
    ask_all(server.url, patterns)
    cache = IndexCache(shared=f"{server.url}?max_connections=5", shared_timeout=60, max_size=0)
    earlier = server.ask("INFO")["total_connections_received"]
    together = threading.Barrier(len(patterns) + 1)
    with ThreadPoolExecutor(len(patterns)) as threads:
        for pattern in patterns:
            threads.submit(lambda pattern: (together.wait(), cache.get_index(pattern, TOY)), pattern)
        server.ask("CLIENT", "PAUSE", 1000)  # So that the threads pile up.
        together.wait()
    assert (cache.stats.shared_hits, about_the_store(caplog)) == (len(patterns), [])
    opened = server.ask("INFO")["total_connections_received"] - earlier
    assert opened <= shared.MOST_CALLS + 2  # The test itself opens two.


def test_any_node_of_a_cluster_serves_all_of_it(start_server, caplog):
    buses = [free_port() for _ in range(3)]
    nodes = [start_server("cluster-enabled yes", f"cluster-port {bus}") for bus in buses]
    for place, node in enumerate(nodes):
        node.ask("CLUSTER", "ADDSLOTS", *range(place, 16384, len(nodes)))
        for other, bus in zip(nodes[:place], buses, strict=False):
            node.ask("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
    wait_until(lambda: all(b"cluster_state:ok" in node.ask("CLUSTER", "INFO") for node in nodes))
    assert [ask_all(node.url).shared_hits for node in nodes] == [0, len(PATTERNS), len(PATTERNS)]
    assert all(node.ask("DBSIZE") for node in nodes)
    assert about_the_store(caplog) == []


def test_sentinels_name_the_master_and_then_the_one_that_follows_it(start_server, caplog):
    first, gone = start_server("repl-diskless-sync-delay 0"), start_server()
    second = start_server(f"replicaof 127.0.0.1 {first.port}", f"masterauth {Server.password}")
    gone.stop()
    wait_until(lambda: second.ask("INFO")["master_link_status"] == "up")
    watch = f"sentinel monitor main 127.0.0.1 {first.port} 1", f"sentinel auth-pass main {Server.password}"
    sentinel = start_server(*watch, arguments=["--sentinel"])
    hosts = f"127.0.0.1:{gone.port},127.0.0.1:{sentinel.port}"
    url = f"redis+sentinel://:{Server.password}@{hosts}/main/0?sentinel_password={Server.password}"
    cache = IndexCache(shared=url, shared_timeout=30, max_size=0)
    cache.get_index("before", TOY)
    assert ask_all(url, ["before"]).shared_hits == 1
    wait_until(lambda: second.ask("DBSIZE"))  # Replication lags, and a failover loses what has not arrived.

    def has_failed_over():
        with contextlib.suppress(redis.ResponseError):  # It has yet to meet the replica, or has begun.
            sentinel.ask("SENTINEL", "FAILOVER", "main")
        return sentinel.ask("SENTINEL", "MASTER", "main")[5] == b"%d" % second.port

    wait_until(has_failed_over)
    first.stop()
    cache.get_index("after", TOY)
    assert ask_all(url, ["before", "after"]).shared_hits == 2
    assert about_the_store(caplog) == []

    ask_all(url.replace("/main/", "/other/"), ["a"])
    assert ["no sentinel names a master" in message for message in about_the_store(caplog)] == [True]


@pytest.fixture
def tls_server(start_server, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    files = f"tls-cert-file {certificate}", f"tls-key-file {key}"
    server = start_server("port 0", "tls-port {port}", "tls-auth-clients no", *files)
    return server.url.replace("redis", "rediss", 1), certificate


def test_a_certificate_that_is_not_trusted_is_named_and_one_that_is_serves(tls_server, caplog):
    url, certificate = tls_server
    ask_all(url, ["a"])
    assert [ask_all(f"{url}?ssl_ca_certs={certificate}", ["a"]).shared_hits for _ in range(2)] == [0, 1]
    (message,) = about_the_store(caplog)
    assert "TLS certificate is refused (self" in message and "ssl_ca_certs" in message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("@", "x@", "the password is wrong or missing"),
        (f":{Server.password}@", "", "the password is wrong or missing"),
        ("@", "/@", "its URL is malformed"),
    ],
)
def test_a_wrong_password_is_named_and_not_shown(server, caplog, old, new, cause):
    assert ask_all(server.url.replace(old, new), ["a"]).store_faults > 0
    assert [cause in message for message in about_the_store(caplog)] == [True]


def test_a_server_that_is_down_is_named(server, caplog):
    server.stop()
    ask_all(server.url, ["a"])
    assert ["Connection refused" in message for message in about_the_store(caplog)] == [True]


@pytest.mark.parametrize(
    ("command", "ending", "words"),
    [
        ("ACL SETUSER default -select", "/1", ["run the 'select' command", "allow its user SELECT"]),
        ("ACL SETUSER default resetkeys ~other:*", "/0", ["allow its user the keys tokendex-v1:*"]),
        ("PING", "/99", ["DB index is out of range", "name a database"]),
        ("PING", "/0?colour=red", ["'colour'", "no such option"]),
        ("PING", "/0?socket_timeout=soon", ["Invalid value for 'socket_timeout'"]),
        ("PING", "/0?protocol=7", ["protocol"]),
        ("CONFIG SET requirepass ", "/0?protocol=2", ["take the password out"]),
    ],
)
def test_a_warning_gives_the_server_s_or_the_client_s_cause(server, caplog, command, ending, words):
    server.ask(*command.split(" "))
    ask_all(server.url.removesuffix("/0") + ending, ["a"])
    (message,) = about_the_store(caplog)
    assert all(word in message for word in words), message


def test_an_entry_larger_than_maxmemory_is_named(start_server, caplog):
    server = start_server("maxmemory 2mb", "maxmemory-policy allkeys-lru")
    assert not shared.SharedStore(server.url, 30, lambda: None, read_only=False).put("large", bytes(1 << 22))
    assert ["larger than its maxmemory" in message for message in about_the_store(caplog)] == [True]


@pytest.mark.parametrize(
    "url",
    [
        "redis://:{password}@127.0.0.1:{port}?protocol=2",
        "redis://127.0.0.1:{port}?password={password}",
        "redis://127.0.0.1:{port}?{password}=x@127.0.0.1",
        "redis://127.0.0.1:{password}",
    ],
)
def test_no_cause_shows_a_part_of_the_password(start_server, caplog, monkeypatch, url):
    monkeypatch.setattr("tokendex.cache.faults._reported", {})  # Two of these have one label and one cause.
    server = start_server('rename-command AUTH ""', 'rename-command HELLO ""')
    ask_all(url.format(password=Server.password, port=server.port), ["a"])
    assert len(about_the_store(caplog)) == 1
    assert not any(part in caplog.text for part in Server.password.split("-"))
