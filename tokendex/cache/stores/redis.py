"""A Redis or Valkey server as a store."""

from __future__ import annotations

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tokendex.cache.stores import LAYOUT


class RedisStore:
    """Entries never expire: the server's own `maxmemory-policy` bounds them."""

    def __init__(self, url: str, timeout: float) -> None:
        if url.startswith("valkey"):
            url = "redis" + url.removeprefix("valkey")
        self._client = redis.Redis.from_url(
            url, socket_timeout=timeout, socket_connect_timeout=timeout, retry=Retry(NoBackoff(), 0)
        )

    def get(self, name: str) -> bytes | None:
        data = self._client.get(f"{LAYOUT}:{name}")
        if data is not None and not isinstance(data, bytes):
            raise redis.InvalidResponse
        return data

    def put(self, name: str, data: bytes) -> None:
        if not self._client.set(f"{LAYOUT}:{name}", data):
            raise redis.InvalidResponse
