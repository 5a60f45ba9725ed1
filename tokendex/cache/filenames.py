"""The names under which things are stored. That of an entry or a part is its key's digest and an ending."""

from __future__ import annotations

import re

from tokendex.tokenizers import digest_parts

INDEX, PART, VOCABULARY, MASKS = ".index", ".part", ".vocabulary", ".pieces"
EOS, ALIAS, VALUE = ".eos", ".alias", ".value"
# Only files with such a name are ever counted, exported or removed.
_OF_A_FAMILY = r"[0-9a-f]{16}-[0-9a-f]{64}\.(?:index|part|pieces|eos)"
STORED_NAME = rf"(?:{_OF_A_FAMILY}|[0-9a-f]{{64}}\.(?:vocabulary|pieces|alias|value))"


def vocabulary_name(fingerprint: str) -> str:
    return fingerprint + VOCABULARY


def eos_name(fingerprint: str, base: str) -> str:
    """For a vocabulary that has the tokens of the one whose fingerprint is `base`."""
    return f"{family(fingerprint)}-{base}{EOS}"


def eos_base(name: str) -> str:
    return name.partition("-")[2].removesuffix(EOS)


def masks_name(tokens_digest: bytes, revision: str) -> str:
    return f"{family(tokens_digest.hex())}-{digest_parts(tokens_digest, revision.encode()).hex()}{MASKS}"


def family(name: str) -> str:
    """What a vocabulary's name and the names of its entries have in common."""
    return name[:16]


def is_stored_name(name: str) -> bool:
    return re.fullmatch(STORED_NAME, name) is not None
