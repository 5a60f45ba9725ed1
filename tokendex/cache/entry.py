"""The stored form of an index: a header, a description, `Index.to_bytes()`, and partial masks."""

from __future__ import annotations

import json
import struct
from typing import Any, NamedTuple

from xxhash import xxh3_128_digest

from tokendex.cache.filenames import INDEX
from tokendex.errors import FormatError
from tokendex.frontends.expression import Limits
from tokendex.index import Index, Key, Source, compiler_revision, load_index
from tokendex.tokenizers import Vocabulary, identity_of

# The frame is that of 0.1, whose `verify --fix` removes any entry that has another.
_MAGIC = b"TDXENTR1"
# Magic; a checksum of all that follows it; the entry's name; the compile's nanoseconds; and where
# the index starts. The description lies before the index.
_HEADER = struct.Struct("<8s16s87sQQ")
_CHECKED_FROM = 24
# A description begins with the partial masks' size and whether they were warmed, so a hit reads no JSON.
_OPENING = b'{"pieces":%12d,"warmed":%d,'
_HEADER_AND_OPENING = struct.Struct(_HEADER.format + "10s12s10xc")
# The partial masks begin with this and their compiler's revision. Unlike an index, they serve no other.
_MASKS_TAG = b"TDXP%4s"

# How far ahead partial masks are worked out, in nodes of the trie: about 0.2 ms, and about a second.
MISS_WORK, WARM_WORK = 10_000, 60_000_000


class KeyParts(NamedTuple):
    """All that an entry's key is made of, and two labels that are no part of it."""

    source: Source
    fingerprint: str
    compiler: str
    unicode_version: str
    name: str  # of its file
    digests: dict[str, bytes]  # "vocabulary", "special tokens" and "EOS"
    tokenizer: str
    title: str  # its name in the manifest that warmed it, or ""

    @classmethod
    def of(cls, key: Key, vocabulary: Vocabulary, title: str = "") -> KeyParts:
        _, digests, label = identity_of(vocabulary)
        return cls(*key[:4], key.digest + INDEX, dict(digests), label, title)

    def to_json(self) -> dict[str, Any]:
        digests = {part: digest.hex() for part, digest in self.digests.items()}
        words = {field: getattr(self, field) for field in _WORDS}
        return {"source": list(self.source), "fingerprint": self.fingerprint, "digests": digests} | words

    @classmethod
    def from_json(cls, fields: Any) -> KeyParts:
        try:
            words = {field: fields[field] for field in _WORDS}
            if not all(isinstance(word, str) for word in [*words.values(), *fields["source"]]):
                raise TypeError
            digests = {part: bytes.fromhex(fields["digests"][part]) for part in TOKENIZER_PARTS}
            source = Source(*fields["source"])
            json.loads(source.options)
            key = source.key(words["fingerprint"], words["compiler"], words["unicode_version"])
            return cls(source=source, name=key.digest + INDEX, digests=digests, **words)
        except (KeyError, TypeError, ValueError, RecursionError):
            raise FormatError("The description of the entry is malformed.") from None


TOKENIZER_PARTS = ("vocabulary", "special tokens", "EOS")
_WORDS = "fingerprint", "compiler", "unicode_version", "tokenizer", "title"


class Entry(NamedTuple):
    """An entry taken apart, for the commands. A look-up needs only `load_entry`."""

    parts: KeyParts
    limits: Limits | None
    compile_ns: int
    payload: memoryview
    partial_masks: memoryview
    is_warmed: bool


def pack_entry(
    parts: KeyParts,
    payload: bytes,
    compile_ns: int,
    limits: Limits | None = None,
    partial_masks: bytes = b"",
    *,
    is_warmed: bool = False,
) -> bytes:
    description = {
        **parts.to_json(),
        "limits": limits and {"max_states": limits.max_states, "max_work": limits.max_work},
    }
    masks = partial_masks and _masks_tag() + partial_masks
    text = _OPENING % (len(masks), is_warmed) + json.dumps(description, separators=(",", ":")).encode()[1:]
    header = _HEADER.pack(_MAGIC, b"", parts.name.encode(), compile_ns, _HEADER.size + len(text))
    checked = b"".join([header[_CHECKED_FROM:], text, payload, masks])
    return _MAGIC + xxh3_128_digest(checked) + checked


def load_entry(name: str, data: bytes, vocabulary: Vocabulary, *, foreign: bool = False) -> tuple[Index, int]:
    """The index, and the nanoseconds that it took to compile. Raises unless `data` belongs under `name`.

    The directory holds only indexes that were compiled or checked here, so there one checksum is enough.
    """
    _, compile_ns, payload, masks, _ = _split(name, data)
    if foreign:
        index = Index.from_bytes(payload, vocabulary)
        if not masks:
            return index, compile_ns
    return load_index(payload, vocabulary, masks), compile_ns


def read_entry(name: str, data: bytes) -> Entry:
    """Check all of an entry that can be checked without its vocabulary."""
    text, compile_ns, payload, masks, is_warmed = _split(name, data)
    try:
        description = json.loads(bytes(text))
        limits = description["limits"] and Limits(**description["limits"])
    except (KeyError, TypeError, ValueError, RecursionError):
        raise FormatError("The description of the entry is malformed.") from None
    parts = KeyParts.from_json(description)
    if parts.name != name:
        raise FormatError("The entry is damaged.")
    return Entry(parts, limits, compile_ns, payload, masks, is_warmed)


def _split(name: str, data: bytes) -> tuple[memoryview, int, memoryview, memoryview, bool]:
    """The description, the compile's nanoseconds, the index, the partial masks, and whether it was warmed."""
    if len(data) < _HEADER_AND_OPENING.size or not data.startswith(_MAGIC):
        raise FormatError("This is not a tokendex entry.")
    _, checksum, own_name, compile_ns, start, first_key, size, warmed = _HEADER_AND_OPENING.unpack_from(data)
    view, stop, is_warmed = memoryview(data), len(data), False
    if xxh3_128_digest(view[_CHECKED_FROM:]) != checksum or own_name != name.encode():
        raise FormatError("The entry is damaged, or belongs to another key.")
    if first_key == b'{"pieces":' and size.lstrip().isdigit():  # An entry of 0.1 has none.
        stop, is_warmed = max(start, stop - int(size)), warmed == b"1"
    masks = view[stop + len(tag) :] if data.startswith(tag := _masks_tag(), stop) else view[:0]
    return view[_HEADER.size : start], compile_ns, view[start:stop], masks, is_warmed and bool(masks)


def _masks_tag() -> bytes:
    return _MASKS_TAG % compiler_revision().encode()
