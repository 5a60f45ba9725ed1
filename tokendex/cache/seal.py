"""A file that is a magic, a checksum and what that covers."""

from __future__ import annotations

from xxhash import xxh3_128_digest

_SEAL_BYTES = 16


def seal(magic: bytes, *content: bytes) -> bytes:
    sealed = b"".join(content)
    return magic + xxh3_128_digest(sealed) + sealed


def unseal(magic: bytes, data: bytes) -> memoryview | None:
    """What the checksum covers, or None if the file is damaged or of another kind."""
    start = len(magic) + _SEAL_BYTES
    sealed = memoryview(data)[start:]
    return sealed if data[:start] == magic + xxh3_128_digest(sealed) else None
