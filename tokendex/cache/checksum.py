"""A file that is a magic, a checksum and what that covers."""

from __future__ import annotations

from xxhash import xxh3_128_digest

_CHECKSUM_BYTES = 16


def with_checksum(magic: bytes, *content: bytes) -> bytes:
    covered = b"".join(content)
    return magic + xxh3_128_digest(covered) + covered


def checked(magic: bytes, data: bytes) -> memoryview | None:
    """What the checksum covers, or None if the file is damaged or of another kind."""
    start = len(magic) + _CHECKSUM_BYTES
    covered = memoryview(data)[start:]
    return covered if data[:start] == magic + xxh3_128_digest(covered) else None
