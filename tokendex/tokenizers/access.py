"""What our other packages need of a `Vocabulary`. As members, these would be promises to its users."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokendex.tokenizers.ids import TokenIds
from tokendex.tokenizers.text import TokenText
from tokendex.tokenizers.vocabulary import Vocabulary


class TokenTable(NamedTuple):
    """Token `t` is spelt `data[offsets[t]:offsets[t + 1]]`, even if it is special."""

    data: bytes
    offsets: NDArray[np.uint32]  # [token + 1]
    unused: NDArray[np.uint32]  # sorted ids
    special: NDArray[np.uint32]  # sorted ids, EOS included


def token_text(vocabulary: Vocabulary) -> TokenText:
    """What each token adds to a text. Equal vocabularies that were read from tokenizers share the object."""
    return vocabulary._text


def token_table(vocabulary: Vocabulary) -> TokenTable:
    tokens = vocabulary._tokens
    return TokenTable(tokens.data, tokens.offsets, tokens.unused, vocabulary._text.special)


def with_token_ids(vocabulary: Vocabulary, eos: TokenIds, special: TokenIds) -> Vocabulary:
    """The same tokens, with just these EOS ids and special ids."""
    return vocabulary._with_eos(eos, special)


def token_bytes(vocabulary: Vocabulary, token_id: int) -> bytes | None:
    """A token's bytes, even if it is special. `None` for an unused id."""
    return vocabulary._token_bytes(token_id)


def vocabulary_digests(vocabulary: Vocabulary) -> Mapping[str, bytes]:
    """The parts of the fingerprint: "vocabulary", "special tokens" and "EOS"."""
    return vocabulary._digests


def vocabulary_label(vocabulary: Vocabulary) -> str:
    """Its name in listings, which is no part of the fingerprint."""
    return vocabulary._label


def with_label(vocabulary: Vocabulary, label: str) -> Vocabulary:
    """An equal vocabulary, with another name in listings."""
    return vocabulary._with_label(label)


def vocabulary_to_bytes(vocabulary: Vocabulary) -> bytes:
    """The stored form, which holds no label."""
    return vocabulary._to_bytes()


def vocabulary_from_bytes(data: bytes | memoryview) -> Vocabulary:
    """Raises `FormatError` unless `data` is a sound stored vocabulary."""
    return Vocabulary._from_bytes(data)
