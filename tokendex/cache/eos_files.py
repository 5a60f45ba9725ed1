"""A vocabulary that is stored as its EOS ids and special ids, beside a whole one with the same tokens."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable

import numpy as np

from tokendex.cache.checksum import checked, with_checksum
from tokendex.cache.filenames import eos_base, eos_name
from tokendex.errors import FormatError, TokenizerError
from tokendex.tokenizers import Vocabulary, token_table, with_token_ids

_MAGIC = b"TDXEOSS1"
_HEADER = struct.Struct("<32sI")  # The fingerprint and the number of EOS ids. The special ids follow those.


def pack_eos_file(vocabulary: Vocabulary) -> bytes:
    eos, special = np.array(vocabulary.eos_token_ids, "<u4"), token_table(vocabulary).special
    header = _HEADER.pack(bytes.fromhex(vocabulary.fingerprint), len(eos))
    return with_checksum(_MAGIC, header, eos.tobytes(), special.tobytes())


def read_eos_file(name: str, data: bytes, load: Callable[[str], Vocabulary]) -> Vocabulary:
    """`load` gives the whole vocabulary of a fingerprint."""
    base = load(eos_base(name))
    with contextlib.suppress(struct.error, ValueError, TokenizerError):
        content = checked(_MAGIC, data) or memoryview(b"")
        fingerprint, count = _HEADER.unpack_from(content)
        ids = np.frombuffer(content[_HEADER.size :], "<u4")
        vocabulary = with_token_ids(base, ids[:count], ids[count:])
        if (
            vocabulary.fingerprint == fingerprint.hex()
            and eos_name(fingerprint.hex(), base.fingerprint) == name
        ):
            return vocabulary
    raise FormatError("The EOS ids are damaged, or belong to another vocabulary.")
