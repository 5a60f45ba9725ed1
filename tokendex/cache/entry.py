"""The stored form of an index: a sealed header, a description, and `Index.to_bytes()`."""

from __future__ import annotations

import hashlib
import json
import struct
import time
from typing import Any, NamedTuple

from tokendex.automaton import Limits
from tokendex.cache import keys
from tokendex.errors import FormatError
from tokendex.index import Index, Source, compile_source, embedded_checksum
from tokendex.tokenizers import Vocabulary

_MAGIC = b"TDXENTR1"
# Magic, seal, the compile's nanoseconds, and where the index starts. The description lies between.
_HEADER = struct.Struct("<8s32sQQ")
_SEALED_FROM = 40


class Parts(NamedTuple):
    """All that an entry's key is made of, and two labels that are no part of it."""

    source: Source
    fingerprint: str
    digests: dict[str, bytes]  # "vocabulary", "special tokens" and "EOS"
    compiler: str
    unicode_version: str
    tokenizer: str
    title: str  # its name in the manifest that warmed it, or ""

    @classmethod
    def of(cls, source: Source, vocabulary: Vocabulary, title: str = "") -> Parts:
        versions = keys.compiler(), source.unicode_version
        digests = dict(vocabulary._digests)
        return cls(source, vocabulary.fingerprint, digests, *versions, vocabulary._label, title)

    @property
    def name(self) -> str:
        return keys.name_of_parts(self.source, self.fingerprint, self.compiler, self.unicode_version)

    def to_json(self) -> dict[str, Any]:
        return {
            **self._asdict(),
            "source": list(self.source),
            "digests": {part: digest.hex() for part, digest in self.digests.items()},
        }

    @classmethod
    def from_json(cls, fields: Any) -> Parts:
        try:
            words = {field: fields[field] for field in cls._fields if field not in ("source", "digests")}
            if not all(isinstance(word, str) for word in [*words.values(), *fields["source"]]):
                raise TypeError
            digests = {part: bytes.fromhex(fields["digests"][part]) for part in TOKENIZER_PARTS}
            source = Source(*fields["source"])
            json.loads(source.options)
            return cls(source=source, digests=digests, **words)
        except (KeyError, TypeError, ValueError, RecursionError):
            raise FormatError("The description of the entry is malformed.") from None


TOKENIZER_PARTS = ("vocabulary", "special tokens", "EOS")


class Entry(NamedTuple):
    """An entry taken apart, for the commands. A look-up needs only `load_index`."""

    parts: Parts
    limits: Limits | None
    compile_ns: int
    payload: memoryview


def compile_timed(source: Source, vocabulary: Vocabulary, limits: Limits | None) -> tuple[Index, int]:
    start = time.perf_counter_ns()
    index = compile_source(source, vocabulary, limits)
    return index, time.perf_counter_ns() - start


def pack_entry(parts: Parts, payload: bytes, compile_ns: int, limits: Limits | None = None) -> bytes:
    description = {
        **parts.to_json(),
        "limits": limits and {"max_states": limits.max_states, "max_work": limits.max_work},
        # With this, a release that cannot read the index's format can still verify the entry.
        "sha256": hashlib.sha256(payload).hexdigest(),
    }
    text = json.dumps(description, separators=(",", ":")).encode()
    text += b" " * (-(_HEADER.size + len(text)) % 16)  # Keep the index's arrays aligned.
    numbers = compile_ns, _HEADER.size + len(text)
    sealed = _HEADER.pack(_MAGIC, b"", *numbers)[_SEALED_FROM:] + text
    return b"".join([_MAGIC, _seal(parts.name, sealed, payload), sealed, payload])


def load_index(name: str, data: bytes, vocabulary: Vocabulary) -> tuple[Index, int]:
    """The index, and the nanoseconds that it took to compile. Raises unless `data` belongs under `name`."""
    compile_ns, start = _unseal(name, data)
    return Index.from_bytes(memoryview(data)[start:], vocabulary), compile_ns


def read_entry(name: str, data: bytes) -> Entry:
    """Check all of an entry that can be checked without its vocabulary."""
    compile_ns, start = _unseal(name, data)
    payload = memoryview(data)[start:]
    try:
        description = json.loads(data[_HEADER.size : start])
        limits = description["limits"] and Limits(**description["limits"])
        checksum = description["sha256"]
    except (KeyError, TypeError, ValueError, RecursionError):
        raise FormatError("The description of the entry is malformed.") from None
    parts = Parts.from_json(description)
    if parts.name != name or hashlib.sha256(payload).hexdigest() != checksum:
        raise FormatError("The entry is damaged.")
    return Entry(parts, limits, compile_ns, payload)


def _unseal(name: str, data: bytes) -> tuple[int, int]:
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        raise FormatError("This is not a tokendex entry.")
    _, seal, compile_ns, start = _HEADER.unpack_from(data)
    view = memoryview(data)
    if seal != _seal(name, view[_SEALED_FROM:start], view[start:]):
        raise FormatError("The entry is damaged, or belongs to another key.")
    return compile_ns, start


def _seal(name: str, sealed: bytes | memoryview, payload: bytes | memoryview) -> bytes:
    """Binds the key to the index through the index's own checksum, so that a hit hashes it only once."""
    seal = hashlib.sha256(name.encode())
    seal.update(sealed)
    seal.update(embedded_checksum(payload))
    return seal.digest()
