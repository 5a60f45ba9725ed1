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

_MAGIC = b"TDXENTR3"
# Magic; a checksum of the rest, up to the index's end; the entry's name; the compile's nanoseconds; where the
# index starts and ends; and whether it was warmed. The description lies before the index.
_HEADER = struct.Struct("<8s16s87sQQQ?")
_CHECKED_FROM = 24
# The partial masks can be appended later, so they have a header of their own: a magic, their compiler's
# revision, their size and their checksum. Unlike an index, they serve no other compiler.
_MASKS_MAGIC, _MASKS_HEADER = b"TDXP", struct.Struct("<4sIQ16s")
_to_json = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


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
    text = _to_json(description).encode()
    start = _HEADER.size + len(text)
    header = _HEADER.pack(
        _MAGIC, b"", parts.name.encode(), compile_ns, start, start + len(payload), is_warmed
    )
    checked = b"".join([header[_CHECKED_FROM:], text, payload])
    return b"".join([_MAGIC, xxh3_128_digest(checked), checked, pack_masks(partial_masks)])


def pack_masks(partial_masks: bytes) -> bytes:
    """What follows the index in an entry."""
    if not partial_masks:
        return b""
    revision = int(compiler_revision())
    checksum = xxh3_128_digest(partial_masks, revision)
    return _MASKS_HEADER.pack(_MASKS_MAGIC, revision, len(partial_masks), checksum) + partial_masks


def lacks_masks(data: bytes) -> bool:
    """Whether `pack_masks` may be appended to this entry."""
    return data.startswith(_MAGIC) and len(data) >= _HEADER.size and _HEADER.unpack_from(data)[5] == len(data)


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
    view = memoryview(data)
    if len(data) < _HEADER.size or not data.startswith(_MAGIC):
        from tokendex.migrations.entries import split_earlier_entry

        return *split_earlier_entry(name, data), view[:0], False
    _, checksum, own_name, compile_ns, start, stop, is_warmed = _HEADER.unpack_from(data)
    if xxh3_128_digest(view[_CHECKED_FROM:stop]) != checksum or own_name != name.encode():
        raise FormatError("The entry is damaged, or belongs to another key.")
    masks = _unpack_masks(view[stop:], may_be_unfinished=not is_warmed)
    return view[_HEADER.size : start], compile_ns, view[start:stop], masks, is_warmed and bool(masks)


def _unpack_masks(view: memoryview, may_be_unfinished: bool) -> memoryview:
    """Nothing if they are another compiler's, or if a process is still appending them."""
    masks, size = view[_MASKS_HEADER.size :], 1
    if masks:
        magic, revision, size, checksum = _MASKS_HEADER.unpack_from(view)
        if xxh3_128_digest(masks, revision) == checksum:
            if (magic, size) == (_MASKS_MAGIC, len(masks)):
                return masks if str(revision) == compiler_revision() else view[:0]
            may_be_unfinished = False
    if may_be_unfinished and len(masks) < size:
        return view[:0]
    raise FormatError("The entry's partial masks are damaged.")
