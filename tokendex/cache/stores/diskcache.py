"""A diskcache directory as a store, with none of its pickling."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import diskcache
from diskcache.core import DBNAME, MODE_BINARY, MODE_RAW

from tokendex.cache.stores import LAYOUT, StoreFault
from tokendex.tokenizers import digest_parts

_DIGEST_SIZE = 32


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """diskcache unpickles any row that is marked as a pickle. To us, such a row is missing."""

    def get(self, key: Any, raw: bool) -> Any:
        return super().get(key, True)

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        if mode not in (MODE_RAW, MODE_BINARY) or (filename and not self._is_inside(filename)):
            return None
        return super().fetch(mode, filename, value, False)

    def remove(self, file_path: str) -> None:
        if self._is_inside(file_path):
            super().remove(file_path)

    def _is_inside(self, filename: str) -> bool:
        folder = os.path.join(os.path.realpath(self._directory), "")
        return os.path.realpath(os.path.join(folder, filename)).startswith(folder)


@contextlib.contextmanager
def _causes_named() -> Iterator[None]:
    try:
        yield
    except diskcache.Timeout:
        raise StoreFault("another process holds its database locked; raise shared_timeout") from None
    except sqlite3.Error as error:
        raise StoreFault(f"{error}; check the folder and its {DBNAME}") from None


class DiskcacheStore:
    """Each value carries a checksum, because diskcache returns a truncated file as a hit."""

    def __init__(self, url: str, timeout: float, *, read_only: bool) -> None:
        from urllib.request import url2pathname

        self._directory = os.path.expanduser(url2pathname(url.partition("://")[2]))
        self._timeout, self._read_only = timeout, read_only
        self._cache: Any = None

    @_causes_named()
    def get(self, name: str) -> bytes | None:
        if self._cache is None and not os.path.isfile(os.path.join(self._directory, DBNAME)):
            return None  # Opening it would create it.
        if self._read_only:
            value = self._peek(f"{LAYOUT}:{name}")
        else:
            with self._opened() as cache:
                value = cache.get(f"{LAYOUT}:{name}")
        if isinstance(value, bytes) and value[:_DIGEST_SIZE] == digest_parts(value[_DIGEST_SIZE:]):
            return value[_DIGEST_SIZE:]
        return None

    @_causes_named()
    def put(self, name: str, data: bytes) -> None:
        with self._opened() as cache:
            cache.set(f"{LAYOUT}:{name}", digest_parts(data) + data)

    def _peek(self, key: str) -> Any:
        """diskcache writes as it opens, and even a read-only SQLite makes a journal's files unless told."""
        database = Path(self._directory, DBNAME).absolute()
        mode = "mode=ro&readonly_shm=1" if os.path.exists(f"{database}-wal") else "immutable=1"
        connection = sqlite3.connect(f"{database.as_uri()}?{mode}", timeout=self._timeout, uri=True)
        with contextlib.closing(connection), contextlib.suppress(FileNotFoundError):
            query = "SELECT mode, filename, value FROM Cache WHERE key = ? AND raw = 1"
            if row := connection.execute(query, [key]).fetchone():
                return _BytesOnly(self._directory).fetch(row[0], row[1], row[2], False)
        return None

    def _opened(self) -> contextlib.closing[Any]:
        """An SQLite connection must not outlive its thread or cross a fork, so each call has its own."""
        if self._cache is None:
            self._cache = diskcache.Cache(self._directory, self._timeout, _BytesOnly)
        return contextlib.closing(self._cache)
