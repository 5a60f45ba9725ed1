"""Keys, and the names under which things are stored."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping

from tokendex.index import COMPILER_REVISION, Source
from tokendex.tokenizers import Vocabulary

INDEX, VOCABULARY, ALIAS, VALUE = ".index", ".vocabulary", ".alias", ".value"
# Only files with such a name are ever counted, exported or removed.
STORED_NAME = r"(?:[0-9a-f]{16}-[0-9a-f]{64}\.index|[0-9a-f]{64}\.(?:vocabulary|alias|value))"

_PARTS = (
    b"pattern %d\n%s\n"
    b"options %d\n%s\n"
    b"vocabulary 32\n%s\n"
    b"special tokens 32\n%s\n"
    b"EOS 32\n%s\n"
    b"compiler %d\n%s\n"
    b"Unicode version %d\n%s\n"
)


def compiler() -> str:
    return str(COMPILER_REVISION)


def index_name(source: Source, vocabulary: Vocabulary) -> str:
    """Where this release keeps the index of this source on this vocabulary."""
    return name_of_parts(
        source, vocabulary.fingerprint, vocabulary._digests, compiler(), source.unicode_version
    )


def name_of_parts(
    source: Source, fingerprint: str, digests: Mapping[str, bytes], compiler: str, unicode_version: str
) -> str:
    pattern = f"{source.kind}:{source.text}".encode("utf-8", "surrogatepass")
    options = source.options.encode("utf-8", "surrogatepass")
    revision, unicode = compiler.encode(), unicode_version.encode()
    parts = _PARTS % (
        len(pattern), pattern,
        len(options), options,
        digests["vocabulary"], digests["special tokens"], digests["EOS"],
        len(revision), revision,
        len(unicode), unicode,
    )  # fmt: skip
    return f"{fingerprint[:16]}-{hashlib.sha256(parts).hexdigest()}{INDEX}"


def vocabulary_name(fingerprint: str) -> str:
    return fingerprint + VOCABULARY


def family(name: str) -> str:
    """What a vocabulary's name and the names of its entries have in common."""
    return name[:16]


def is_stored_name(name: str) -> bool:
    return re.fullmatch(STORED_NAME, name) is not None
