"""What the cache keeps in its directory: entries, their vocabularies, and aliases for fast restarts."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable

from tokendex.cache.entry import load_index
from tokendex.cache.faults import reason, warn_once
from tokendex.cache.keys import ALIAS, vocabulary_name
from tokendex.cache.stores.files import FileStore
from tokendex.errors import FormatError
from tokendex.index import Index
from tokendex.tokenizers import Vocabulary, digest_parts, vocabulary_from_bytes, vocabulary_to_bytes

_ALIAS_MAGIC = b"TDXALIA1"


class Disk:
    """It is also the `VocabularyStore`. Only `write_entry` and `write_vocabulary` raise."""

    def __init__(self, store: FileStore, on_fault: Callable[[], None]) -> None:
        self.store, self._on_fault = store, on_fault
        self._sound: dict[str, int] = {}  # the sizes of the vocabulary files that we have read or written

    def load(self, name: str, vocabulary: Vocabulary) -> tuple[Index, int] | None:
        try:
            data = self.store.get(name)
            return None if data is None else load_index(name, data, vocabulary)
        except Exception as error:
            self.report_read(name, error)
            return None

    def write_entry(self, name: str, data: bytes, vocabulary: Vocabulary) -> None:
        """The vocabulary goes first, so that no kill leaves an entry without it."""
        self.write_vocabulary(vocabulary, len(data))
        self.store.put(name, data)
        # Until its first entry is there, a vocabulary looks unused to another process's sweep.
        self.write_vocabulary(vocabulary)

    def write_vocabulary(self, vocabulary: Vocabulary, spare_bytes: int = 0) -> None:
        name = vocabulary_name(vocabulary.fingerprint)
        size = self.store.size_of(name)
        if size is not None and size == self._sound.get(name):
            self.store.require_room(size, spare_bytes)
            return
        data = vocabulary_to_bytes(vocabulary)
        self.store.require_room(len(data), spare_bytes)
        if size != len(data) or self.read(name) != data:
            self.store.put(name, data)
        self._sound[name] = len(data)

    def recall(self, digest: str) -> Vocabulary | None:
        name = _alias_name(digest)
        try:
            if (alias := self.store.get(name)) is None:
                return None
            name = vocabulary_name(read_alias(name, alias))
            if (data := self.store.get(name)) is None:
                return None
            vocabulary = read_vocabulary(name, data)
        except Exception as error:
            self._sound.pop(name, None)
            self.report_read(name, error)
            return None
        self._sound[name] = len(data)
        return vocabulary

    def remember(self, digest: str, vocabulary: Vocabulary) -> None:
        name = _alias_name(digest)
        # It goes unreported: the write of an entry will report the same cause, if one is needed.
        with contextlib.suppress(OSError):
            self.write_vocabulary(vocabulary, 1)
            self.store.put(name, _pack_alias(name, bytes.fromhex(vocabulary.fingerprint)))

    def read(self, name: str) -> bytes | None:
        try:
            return self.store.get(name)
        except (OSError, MemoryError) as error:
            self.report_read(name, error)
            return None

    def report_read(self, name: str, error: BaseException) -> None:
        self._on_fault()
        cause = error.errno if isinstance(error, OSError) else "damage"
        warn_once(
            (self.store.directory, "read", cause),
            f"Cannot use {self.store.root}{name}: {reason(error)}. Such a file counts as a miss.",
        )

    def report_write(self, error: BaseException) -> None:
        self._on_fault()
        warn_once(
            (self.store.directory, "write", getattr(error, "errno", None)),
            f"Cannot store in the cache at {self.store.directory}: {reason(error)}. Requests are still "
            "served, but the next process will repeat the work. Mend that, or set TOKENDEX_CACHE_DIR.",
        )


def read_vocabulary(name: str, data: bytes) -> Vocabulary:
    vocabulary = vocabulary_from_bytes(data)
    if vocabulary_name(vocabulary.fingerprint) != name:
        raise FormatError("The file holds another vocabulary.")
    return vocabulary


def read_alias(name: str, data: bytes) -> str:
    """The fingerprint of the vocabulary that an alias stands for."""
    fingerprint = data[len(_ALIAS_MAGIC) :][:32]
    if data != _pack_alias(name, fingerprint):
        raise FormatError("The alias is damaged, or belongs to another tokenizer.")
    return fingerprint.hex()


def _pack_alias(name: str, fingerprint: bytes) -> bytes:
    return _ALIAS_MAGIC + fingerprint + digest_parts(name.encode(), fingerprint)


def _alias_name(digest: str) -> str:
    return hashlib.sha256(digest.encode()).hexdigest() + ALIAS
