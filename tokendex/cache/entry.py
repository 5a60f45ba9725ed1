"""The stored form of an index: a sealed header, a description, `Index.to_bytes()`, and pieces of masks."""

from __future__ import annotations

import json
import struct
import time
from typing import Any, NamedTuple

from tokendex.cache import keys
from tokendex.cache.seal import seal, unseal
from tokendex.errors import FormatError
from tokendex.frontends.expression import Limits
from tokendex.index import Index, PartCache, Source, compile_source, load_index
from tokendex.tokenizers import Vocabulary, identity_of

# The frame is that of 0.1, whose `verify --fix` removes any entry that has another.
_MAGIC = b"TDXENTR1"
# Magic; the seal, a checksum of all that follows it; the entry's name; the compile's nanoseconds; and where
# the index starts. The description lies before the index.
_HEADER = struct.Struct("<8s16s87sQQ")
_SEALED_FROM = 24
# A description begins with the size of the pieces and whether they were warmed, so that a hit reads no JSON.
_OPENING = b'{"pieces":%12d,"warmed":%d,'
_HEADER_AND_OPENING = struct.Struct(_HEADER.format + "10s12s10xc")
# The pieces begin with this and the compiler's revision. An index can serve a later one, but they never do.
_PIECES_TAG = b"TDXP%4s"

# How far ahead pieces are worked out, in nodes of the trie: about 0.2 ms, and about a second.
MISS_WORK, WARM_WORK = 10_000, 60_000_000


class KeyParts(NamedTuple):
    """All that an entry's key is made of, and two labels that are no part of it."""

    source: Source
    fingerprint: str
    digests: dict[str, bytes]  # "vocabulary", "special tokens" and "EOS"
    compiler: str
    unicode_version: str
    tokenizer: str
    title: str  # its name in the manifest that warmed it, or ""

    @classmethod
    def of(cls, source: Source, vocabulary: Vocabulary, title: str = "") -> KeyParts:
        versions = keys.compiler(), source.unicode_version
        digests = dict(identity_of(vocabulary).digests)
        return cls(source, vocabulary.fingerprint, digests, *versions, identity_of(vocabulary).label, title)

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
    def from_json(cls, fields: Any) -> KeyParts:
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
    """An entry taken apart, for the commands. A look-up needs only `load_entry`."""

    parts: KeyParts
    limits: Limits | None
    compile_ns: int
    payload: memoryview
    pieces: memoryview
    is_warmed: bool


def compile_timed(
    source: Source, vocabulary: Vocabulary, limits: Limits | None, parts: PartCache | None = None
) -> tuple[Index, int]:
    start = time.perf_counter_ns()
    index = compile_source(source, vocabulary, limits, parts)
    return index, time.perf_counter_ns() - start


def pack_entry(
    parts: KeyParts,
    payload: bytes,
    compile_ns: int,
    limits: Limits | None = None,
    pieces: bytes = b"",
    *,
    is_warmed: bool = False,
) -> bytes:
    description = {
        **parts.to_json(),
        "limits": limits and {"max_states": limits.max_states, "max_work": limits.max_work},
    }
    pieces = pieces and _pieces_tag() + pieces
    text = _OPENING % (len(pieces), is_warmed) + json.dumps(description, separators=(",", ":")).encode()[1:]
    header = _HEADER.pack(_MAGIC, b"", parts.name.encode(), compile_ns, _HEADER.size + len(text))
    return seal(_MAGIC, header[_SEALED_FROM:], text, payload, pieces)


def load_entry(name: str, data: bytes, vocabulary: Vocabulary, *, foreign: bool = False) -> tuple[Index, int]:
    """The index, and the nanoseconds that it took to compile. Raises unless `data` belongs under `name`.

    The directory holds only indexes that were compiled or checked here, so there the seal is checksum enough.
    """
    _, compile_ns, payload, pieces, _ = _unseal(name, data)
    if foreign:
        index = Index.from_bytes(payload, vocabulary)
        if not pieces:
            return index, compile_ns
    return load_index(payload, vocabulary, pieces), compile_ns


def read_entry(name: str, data: bytes) -> Entry:
    """Check all of an entry that can be checked without its vocabulary."""
    text, compile_ns, payload, pieces, is_warmed = _unseal(name, data)
    try:
        description = json.loads(bytes(text))
        limits = description["limits"] and Limits(**description["limits"])
    except (KeyError, TypeError, ValueError, RecursionError):
        raise FormatError("The description of the entry is malformed.") from None
    parts = KeyParts.from_json(description)
    if parts.name != name:
        raise FormatError("The entry is damaged.")
    return Entry(parts, limits, compile_ns, payload, pieces, is_warmed)


def _unseal(name: str, data: bytes) -> tuple[memoryview, int, memoryview, memoryview, bool]:
    """The description, the compile's nanoseconds, the index, the pieces, and whether it was warmed."""
    if len(data) < _HEADER_AND_OPENING.size or not data.startswith(_MAGIC):
        raise FormatError("This is not a tokendex entry.")
    _, _, own_name, compile_ns, start, first_key, size, warmed = _HEADER_AND_OPENING.unpack_from(data)
    if unseal(_MAGIC, data) is None or own_name != name.encode():
        raise FormatError("The entry is damaged, or belongs to another key.")
    view, stop, is_warmed = memoryview(data), len(data), False
    if first_key == b'{"pieces":' and size.lstrip().isdigit():  # An entry of 0.1 has no pieces.
        stop, is_warmed = max(start, stop - int(size)), warmed == b"1"
    pieces = view[stop + len(tag) :] if data.startswith(tag := _pieces_tag(), stop) else view[:0]
    return view[_HEADER.size : start], compile_ns, view[start:stop], pieces, is_warmed and bool(pieces)


def _pieces_tag() -> bytes:
    return _PIECES_TAG % keys.compiler().encode()
