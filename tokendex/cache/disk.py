"""What the cache keeps in its directory: entries, their vocabularies, and aliases for fast restarts."""

from __future__ import annotations

import contextlib
import hashlib
import struct
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tokendex.cache.checksum import checked, with_checksum
from tokendex.cache.faults import reason, warn_once
from tokendex.cache.filenames import ALIAS, EOS, eos_base, eos_name, family, is_stored_name, vocabulary_name
from tokendex.cache.stores.files import FileStore
from tokendex.cache.stores.locks import Claim
from tokendex.errors import FormatError, TokenizerError
from tokendex.tokenizers import (
    Vocabulary,
    digest_parts,
    identity_of,
    token_table,
    vocabulary_from_bytes,
    vocabulary_to_bytes,
    with_token_ids,
)

_ALIAS_MAGIC, _EOS_MAGIC = b"TDXALIA1", b"TDXEOSS1"
# The fingerprint and the number of EOS ids. The special ids follow those.
_EOS_HEADER = struct.Struct("<32sI")


class _Whole(NamedTuple):
    fingerprint: str
    name: str
    size: int


class Disk:
    """Also the `VocabularyStore`. Only `write_entry`, `write_vocabulary` and `find_vocabulary` raise."""

    def __init__(self, store: FileStore, on_fault: Callable[[], None]) -> None:
        self.store, self._on_fault = store, on_fault
        # [digest of the tokens] -> the latest whole vocabulary with them that we have read or written
        self._whole: dict[bytes, _Whole] = {}

    def write_entry(self, name: str, data: bytes, vocabulary: Vocabulary, claim: Claim | None = None) -> None:
        """The vocabulary goes first, so that no kill leaves an entry without it."""
        self.write_vocabulary(vocabulary, len(data))
        self.store.put(name, data, claim)
        # Until its first entry is there, a vocabulary looks unused to another process's sweep.
        self.write_vocabulary(vocabulary)

    def write_vocabulary(self, vocabulary: Vocabulary, spare_bytes: int = 0) -> None:
        """Where another with its tokens is there, only its EOS ids and special ids are written."""
        fingerprint, whole = vocabulary.fingerprint, self._whole.get(_tokens_digest(vocabulary))
        if whole is None or self.store.size_of(whole.name) != whole.size:
            self._write_whole(vocabulary, spare_bytes)
        elif whole.fingerprint == fingerprint:
            self.store.require_room(whole.size, spare_bytes)
        elif self.store.size_of(vocabulary_name(fingerprint)) is not None:
            self._write_whole(vocabulary, spare_bytes)
        else:
            name, data = eos_name(fingerprint, whole.fingerprint), _pack_eos_file(vocabulary)
            self.store.require_room(whole.size, len(data), spare_bytes)
            if self.read(name) != data:
                self.store.put(name, data)

    def _write_whole(self, vocabulary: Vocabulary, spare_bytes: int) -> None:
        name, data = vocabulary_name(vocabulary.fingerprint), vocabulary_to_bytes(vocabulary)
        self.store.require_room(len(data), spare_bytes)
        if self.store.size_of(name) != len(data) or self.read(name) != data:
            self.store.put(name, data)
        self._whole[_tokens_digest(vocabulary)] = _Whole(vocabulary.fingerprint, name, len(data))

    def holds_tokens(self, digest: bytes, fingerprint: str) -> bool:
        """Whether this vocabulary is there whole, or another that is known to have the same tokens."""
        whole = self._whole.get(digest)
        fingerprints = fingerprint, whole.fingerprint if whole else fingerprint
        return any(self.store.size_of(vocabulary_name(each)) is not None for each in fingerprints)

    def find_vocabulary(self, fingerprint: str) -> Vocabulary:
        """For the commands, since it lists the directory."""
        return load_vocabulary(fingerprint, self.read, [file.name for file in self.store.scan()])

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
            self._whole.clear()
            self.report_read(name, error)
            return None
        self._whole[_tokens_digest(vocabulary)] = _Whole(vocabulary.fingerprint, name, len(data))
        return vocabulary

    def remember(self, digest: str, vocabulary: Vocabulary) -> None:
        name = _alias_name(digest)
        # It goes unreported: the write of an entry will report the same cause, if one is needed.
        with contextlib.suppress(OSError):
            self._write_whole(vocabulary, 1)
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


def _tokens_digest(vocabulary: Vocabulary) -> bytes:
    return identity_of(vocabulary).digests["vocabulary"]


def load_vocabulary(
    fingerprint: str, read: Callable[[str], bytes | None], names: Iterable[str]
) -> Vocabulary:
    """From its own file, or else from a file of EOS ids among `names`. Without either, a FormatError."""
    name = vocabulary_name(fingerprint)
    if is_stored_name(name) and (data := read(name)) is not None:
        return read_vocabulary(name, data)
    problem = FormatError("it is missing")
    for name in names:
        if name.endswith(EOS) and family(name) == family(fingerprint):
            try:
                found = read_eos_file(name, read(name) or b"", lambda base: load_vocabulary(base, read, ()))
            except FormatError as error:
                problem = error
            else:
                if found.fingerprint == fingerprint:
                    return found
    raise problem


def read_vocabulary(name: str, data: bytes) -> Vocabulary:
    vocabulary = vocabulary_from_bytes(data)
    if vocabulary_name(vocabulary.fingerprint) != name:
        raise FormatError("The file holds another vocabulary.")
    return vocabulary


def _pack_eos_file(vocabulary: Vocabulary) -> bytes:
    """A vocabulary as its ids alone, for where a whole one has the same tokens."""
    eos, special = np.array(vocabulary.eos_token_ids, "<u4"), token_table(vocabulary).special
    header = _EOS_HEADER.pack(bytes.fromhex(vocabulary.fingerprint), len(eos))
    return with_checksum(_EOS_MAGIC, header, eos.tobytes(), special.tobytes())


def read_eos_file(name: str, data: bytes, load: Callable[[str], Vocabulary]) -> Vocabulary:
    """`load` gives the whole vocabulary of a fingerprint."""
    base = load(eos_base(name))
    with contextlib.suppress(struct.error, ValueError, TokenizerError):
        content = checked(_EOS_MAGIC, data) or memoryview(b"")
        fingerprint, count = _EOS_HEADER.unpack_from(content)
        ids = np.frombuffer(content[_EOS_HEADER.size :], "<u4")
        vocabulary = with_token_ids(base, ids[:count], ids[count:])
        if (
            vocabulary.fingerprint == fingerprint.hex()
            and eos_name(fingerprint.hex(), base.fingerprint) == name
        ):
            return vocabulary
    raise FormatError("The EOS ids are damaged, or belong to another vocabulary.")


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
