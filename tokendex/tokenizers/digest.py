"""The digest that fingerprints, keys and stored names are made with."""

from __future__ import annotations

import hashlib


def digest_parts(*parts: bytes | memoryview) -> bytes:
    """A SHA-256 over length-prefixed parts."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(memoryview(part).nbytes.to_bytes(8, "little"))
        digest.update(part)
    return digest.digest()
