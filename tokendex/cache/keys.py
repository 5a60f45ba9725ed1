"""Keys, and the names under which things are stored."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator

from tokendex.frontends.regex import may_be_foreign
from tokendex.index import COMPILER_REVISION, Source
from tokendex.tokenizers import Vocabulary, digest_parts

INDEX, PART, VOCABULARY, PIECES = ".index", ".part", ".vocabulary", ".pieces"
EOS, ALIAS, VALUE = ".eos", ".alias", ".value"
# Only files with such a name are ever counted, exported or removed.
_OF_A_FAMILY = r"[0-9a-f]{16}-[0-9a-f]{64}\.(?:index|part|pieces|eos)"
STORED_NAME = rf"(?:{_OF_A_FAMILY}|[0-9a-f]{{64}}\.(?:vocabulary|pieces|alias|value))"
FIRST_COMPILER = "1"
# The latest first. Their regexes allow just what ours do, so those entries still hit,
# but for the regexes in another dialect, which they misread.
EARLIER_COMPILERS = ("3", FIRST_COMPILER)


def compiler() -> str:
    return str(COMPILER_REVISION)


def index_name(source: Source, vocabulary: Vocabulary) -> str:
    """Where this release keeps the index of this source on this vocabulary."""
    return name_of_parts(source, vocabulary.fingerprint, compiler(), source.unicode_version)


def part_name(source: Source, vocabulary: Vocabulary) -> str:
    return index_name(source, vocabulary).removesuffix(INDEX) + PART


def index_names(source: Source, vocabulary: Vocabulary) -> Iterator[str]:
    """Each name under which an entry may serve it, the present one first."""
    yield index_name(source, vocabulary)
    if source.kind == "fsm" or (source.kind == "regex" and not may_be_foreign(source.text)):
        for revision in EARLIER_COMPILERS:
            yield name_of_parts(source, vocabulary.fingerprint, revision, source.unicode_version)


def name_of_parts(source: Source, fingerprint: str, revision: str, unicode: str) -> str:
    """The fingerprint is a digest of three more parts: vocabulary, special tokens and EOS."""
    kind, text, options = source
    parts = (
        f"kind {len(kind)}\n{kind}\n"
        f"pattern {len(text)}\n{text}\n"
        f"options {len(options)}\n{options}\n"
        f"fingerprint {len(fingerprint)}\n{fingerprint}\n"
        f"compiler {len(revision)}\n{revision}\n"
        f"Unicode version {len(unicode)}\n{unicode}\n"
    )
    return f"{fingerprint[:16]}-{hashlib.sha256(parts.encode('utf-8', 'surrogatepass')).hexdigest()}{INDEX}"


def vocabulary_name(fingerprint: str) -> str:
    return fingerprint + VOCABULARY


def eos_name(fingerprint: str, base: str) -> str:
    """For a vocabulary that has the tokens of the one whose fingerprint is `base`."""
    return f"{family(fingerprint)}-{base}{EOS}"


def eos_base(name: str) -> str:
    return name.partition("-")[2].removesuffix(EOS)


def pieces_name(tokens_digest: bytes, revision: str) -> str:
    return f"{family(tokens_digest.hex())}-{digest_parts(tokens_digest, revision.encode()).hex()}{PIECES}"


def family(name: str) -> str:
    """What a vocabulary's name and the names of its entries have in common."""
    return name[:16]


def is_stored_name(name: str) -> bool:
    return re.fullmatch(STORED_NAME, name) is not None
