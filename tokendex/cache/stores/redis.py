"""Redis or Valkey as a store: one server, a cluster, or the master that sentinels name."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError

from tokendex.cache.stores import LAYOUT, StoreFault

_CAUSES: dict[type[Exception], str] = {
    redis.AuthenticationError: "the user name or the password is wrong or missing; check the URL",
    redis.exceptions.NoPermissionError: f"its user lacks a permission; allow GET and SET on {LAYOUT}:*",
    redis.exceptions.OutOfMemoryError: "it is full; set its maxmemory-policy to allkeys-lru",
    redis.ReadOnlyError: "it is a replica; name the master, or set read_only",
    redis.exceptions.ClusterDownError: "the cluster is down; check its nodes",
    MasterNotFoundError: "no sentinel names a master; check the hosts, the service and sentinel_password",
}
# The shared store bounds the calls. A pool that is smaller would refuse some.
_NO_CAP = {"max_connections": 2**31}


class RedisStore:
    """Entries never expire: the server's own `maxmemory-policy` bounds them."""

    def __init__(self, url: str, timeout: float) -> None:
        url = re.sub("^valkey", "redis", url)
        waits: dict[str, Any] = {"socket_timeout": timeout, "socket_connect_timeout": timeout}
        waits["retry"] = Retry(NoBackoff(), 0)
        self._switching = threading.Lock()
        try:
            if url.partition("://")[0].endswith("+sentinel"):
                self._client: Any = _master(url, waits)
            else:
                self._options = waits | _parse(url)
                self._client = redis.Redis(connection_pool=redis.ConnectionPool(**self._options))
        except ValueError:
            raise StoreFault("its URL is malformed; percent-encode the password") from None

    def get(self, name: str) -> bytes | None:
        data = self._command("GET", f"{LAYOUT}:{name}")
        if data is not None and not isinstance(data, bytes):
            raise redis.InvalidResponse
        return data

    def put(self, name: str, data: bytes) -> None:
        if not self._command("SET", f"{LAYOUT}:{name}", data):
            raise redis.InvalidResponse

    def _command(self, *words: str | bytes) -> Any:
        with _causes_named():
            try:
                return self._client.execute_command(*words)
            except redis.ResponseError as error:
                # A node of a cluster redirects. Older clients have no class for that.
                if not isinstance(error, redis.exceptions.MovedError) and not str(error).startswith("MOVED "):
                    raise
            return self._cluster().execute_command(*words)

    def _cluster(self) -> Any:
        with self._switching:
            if not isinstance(self._client, redis.RedisCluster):
                options = {name: value for name, value in self._options.items() if name != "db"}
                is_tls = options.pop("connection_class", None) is redis.SSLConnection
                self._client = redis.RedisCluster(ssl=is_tls, require_full_coverage=False, **options)
            return self._client


def _parse(url: str) -> dict[str, Any]:
    options: dict[str, Any] = redis.connection.parse_url(url)  # type: ignore[no-untyped-call]
    return options | _NO_CAP


def _master(url: str, waits: dict[str, Any]) -> Any:
    """For `redis+sentinel://USER:PASSWORD@HOST:PORT,HOST:PORT/SERVICE/DB?OPTIONS`."""
    parts = urlsplit(url)
    credentials, at, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.lstrip("/").partition("/")
    scheme = parts.scheme.removesuffix("+sentinel")
    options = waits | _parse(f"{scheme}://{credentials}{at}/{database}?{parts.query}")
    if options.pop("connection_class", None) is redis.SSLConnection:
        options["ssl"] = True
    own = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    own |= {name: value for name, value in options.items() if name not in ("db", *own)}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    sentinels = [(address.hostname or "localhost", address.port or 26379) for address in addresses]
    return redis.Sentinel(sentinels, sentinel_kwargs=own).master_for(unquote(service), **options)


@contextlib.contextmanager
def _causes_named() -> Iterator[None]:
    try:
        yield
    except tuple(_CAUSES) as error:
        raise StoreFault(next(words for kind, words in _CAUSES.items() if isinstance(error, kind))) from None
