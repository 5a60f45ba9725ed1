"""A vocabulary's arrays: from a list of tokens, and to and from the stored form of docs/file-format.md."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokendex.errors import FormatError, TokenizerError
from tokendex.tokenizers.table import SharedTokens, TokenTable

UINT32 = np.dtype("<u4")
DAMAGED = "The stored vocabulary is damaged."
_MAGIC, _VERSION = b"TDXVOCAB", 1
# Magic, version, the numbers of tokens, unused ids, special ids and EOS ids, and the fingerprint.
# Then come the offsets and the three lists of ids, and last the tokens' bytes.
_HEADER = struct.Struct("<8s5I32s")


def pack_tokens(tokens: Iterable[bytes | None]) -> SharedTokens:
    if not isinstance(tokens, Iterable) or isinstance(tokens, Mapping | set | frozenset | str | bytes):
        raise TokenizerError(
            f"tokens must list each id's bytes in order; got {type(tokens).__name__}",
            remedy="For a tokenizer, a name or a path, call Vocabulary.from_tokenizer",
        )
    texts: list[Any] = list(tokens)
    unused = []
    if set(map(type, texts)) - {bytes}:
        for token_id, text in enumerate(texts):
            if text is None:
                unused.append(token_id)
                texts[token_id] = b""
            elif not isinstance(text, bytes | bytearray):
                raise TokenizerError(
                    f"Token {token_id} is {text!r:.80}",
                    remedy="Pass each token as the bytes that it adds to a text, or None for an unused id",
                )
    offsets = np.zeros(len(texts) + 1, dtype=UINT32)
    np.cumsum(np.fromiter(map(len, texts), dtype=UINT32, count=len(texts)), out=offsets[1:])
    offsets.flags.writeable = False
    return SharedTokens(b"".join(texts), offsets, np.array(unused, dtype=UINT32))


def write(table: TokenTable, eos: tuple[int, ...], fingerprint: str) -> bytes:
    lists = table.unused, table.special, np.array(eos, dtype=UINT32)
    counts = len(table.offsets) - 1, *map(len, lists)
    header = _HEADER.pack(_MAGIC, _VERSION, *counts, bytes.fromhex(fingerprint))
    return b"".join([header, *(array.tobytes() for array in (table.offsets, *lists)), table.data])


def read(data: bytes | memoryview) -> tuple[SharedTokens, NDArray[np.uint32], NDArray[np.uint32], str]:
    """The tokens, the special ids, the EOS ids, and the fingerprint that they claim to have."""
    view = memoryview(data)
    if len(view) < _HEADER.size or view[: len(_MAGIC)] != _MAGIC:
        raise FormatError("This is not a stored vocabulary.")
    _, version, size, *counts, fingerprint = _HEADER.unpack_from(view)
    if version != _VERSION:
        raise FormatError(f"The stored vocabulary has format {version}; this tokendex reads {_VERSION}.")
    start = _HEADER.size + UINT32.itemsize * (size + 1 + sum(counts))
    if start > len(view):
        raise FormatError(DAMAGED)
    numbers = np.frombuffer(bytes(view[_HEADER.size : start]), dtype=UINT32)
    offsets, unused, special, eos = np.split(numbers, np.cumsum([size + 1, *counts[:2]]))
    if offsets[0] != 0 or offsets[-1] != len(view) - start or (offsets[1:] < offsets[:-1]).any():
        raise FormatError(DAMAGED)
    return SharedTokens(bytes(view[start:]), offsets, unused), special, eos, fingerprint.hex()
