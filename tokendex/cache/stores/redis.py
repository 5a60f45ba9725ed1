"""Redis or Valkey as a store: one server, a cluster, or the master that sentinels name."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError

from tokendex.cache.stores import LAYOUT, StoreFault

# The first that fits an error is added to the error's own words.
_REMEDIES: list[tuple[type[Exception], str, str]] = [
    (redis.AuthenticationError, "without any password", "take the password out of the URL"),
    (redis.AuthenticationError, "", "the user name or the password is wrong or missing, so check the URL"),
    (redis.ResponseError, "permission.*'select'", "allow its user SELECT, or name database 0 in the URL"),
    (redis.exceptions.NoPermissionError, "key", f"allow its user the keys {LAYOUT}:*"),
    (redis.exceptions.NoPermissionError, "", "its user lacks a permission, so allow that command"),
    (
        redis.ResponseError,
        "DB index|SELECT is not allowed",
        "name a database that it has in the URL, such as /0",
    ),
    (
        redis.exceptions.OutOfMemoryError,
        "",
        "it is full, or the entry is larger than its maxmemory: raise that, or if its maxmemory-policy "
        "evicts nothing, set it to allkeys-lru",
    ),
    (redis.ResponseError, "invalid bulk length", "the entry is too large, so raise its proto-max-bulk-len"),
    (redis.ReadOnlyError, "", "it is a replica, so name the master or set read_only"),
    (redis.exceptions.ClusterDownError, "", "check the cluster's nodes"),
    (
        MasterNotFoundError,
        "",
        "no sentinel names a master, so check the hosts, the service and sentinel_password",
    ),
    (TypeError, "keyword argument", "redis-py has no such option, so take it out of the URL"),
    (Exception, "", "check the URL and the server"),
]
_MALFORMED = "its URL is malformed; check its host and port, and percent-encode the password"
_TELLING_CHARACTERS = 6  # A word that has so many of a password's in a row is left out.
_MOST_CHARACTERS = 200
# The shared store bounds the calls. A pool that is smaller would refuse some.
_NO_CAP = {"max_connections": 2**31}


class RedisStore:
    """Entries never expire: the server's own `maxmemory-policy` bounds them."""

    def __init__(self, url: str, timeout: float) -> None:
        self._url = url = re.sub("^valkey", "redis", url)
        waits: dict[str, Any] = {"socket_timeout": timeout, "socket_connect_timeout": timeout}
        waits["retry"] = Retry(NoBackoff(), 0)
        self._switching = threading.Lock()
        try:
            if url.partition("://")[0].endswith("+sentinel"):
                self._client: Any = _master(url, waits)
            else:
                self._options = waits | _parse(url)
                self._client = redis.Redis(connection_pool=redis.ConnectionPool(**self._options))
        except Exception as error:
            # Any other complaint quotes what it took for a host or a port, which may be the password.
            is_of_option = not isinstance(error, ValueError) or str(error).startswith("Invalid value for")
            raise StoreFault(_explain(error, url) if is_of_option else _MALFORMED) from None

    def get(self, name: str) -> bytes | None:
        data = self._command("GET", f"{LAYOUT}:{name}")
        if data is not None and not isinstance(data, bytes):
            raise redis.InvalidResponse
        return data

    def put(self, name: str, data: bytes) -> None:
        if not self._command("SET", f"{LAYOUT}:{name}", data):
            raise redis.InvalidResponse

    def _command(self, *words: str | bytes) -> Any:
        with _causes_named(self._url):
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
def _causes_named(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise StoreFault(_explain(error, url)) from error


def _explain(error: Exception, url: str) -> str:
    """The client's or the server's words, less what may be a password, and a remedy."""
    credentials = url.partition("://")[2].rpartition("@")[0]
    if re.search("[/?#]", credentials.partition(":")[2]):  # The client took some of it for something else.
        return _MALFORMED
    # A server repeats the arguments of a command that it lacks. Without its key, a cause is logged only once.
    words = " ".join(str(error).split()).partition(", with args")[0]
    words = re.sub(rf"{LAYOUT}:[\w.-]+", f"{LAYOUT}:*", words)[:_MOST_CHARACTERS]
    remedy = next(
        said for kind, sign, said in _REMEDIES if isinstance(error, kind) and re.search(sign, words)
    )
    passwords = [value for name, value in parse_qsl(url.partition("?")[2]) if name.endswith("password")]
    passwords.append(unquote(credentials.split(":", 1)[-1]))
    for part in (part for password in passwords for part in password.split()):
        size = min(len(part), _TELLING_CHARACTERS)
        runs = "|".join(re.escape(part[at : at + size]) for at in range(len(part) - size + 1))
        words = re.sub(rf"\S*(?:{runs})\S*", "***", words, flags=re.IGNORECASE)
    return f"{words.rstrip('.') or type(error).__name__}; {remedy}"
