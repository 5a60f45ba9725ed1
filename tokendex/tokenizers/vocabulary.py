"""Each token's bytes, the special tokens and the EOS ids: all that an index needs of a tokenizer."""

from __future__ import annotations

import copy
import os
import struct
import weakref
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, SupportsIndex, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

from tokendex.errors import FormatError, TokenizerError
from tokendex.tokenizers.digest import digest_parts
from tokendex.tokenizers.ids import TokenIds, id_list, sorted_ids
from tokendex.tokenizers.memo import Eos, Memo, unchanging
from tokendex.tokenizers.names import resolve_name
from tokendex.tokenizers.text import SharedTokens, TokenText

if TYPE_CHECKING:
    from tokendex.tokenizers.readers import Reader

# The tokenizer classes come from libraries that we must not import, hence `Any`.
TokenizerLike: TypeAlias = Union["Vocabulary", str, os.PathLike[str], Any]

_MAGIC = b"TDXVOCAB"
_VERSION = 1
# Magic, version, the numbers of tokens, unused ids, special ids and EOS ids, and the fingerprint.
# Then come the offsets and the three lists of ids, and last the tokens' bytes.
_HEADER = struct.Struct("<8s5I32s")
_UINT32 = np.dtype("<u4")

# Part of every stored digest. Raise it when the same tokenizer comes to give another vocabulary.
_READER_REVISION = 1

# By their digest, so that tokenizers with equal tokens share one trie.
_alive: weakref.WeakValueDictionary[bytes, SharedTokens] = weakref.WeakValueDictionary()


class Vocabulary:
    """What each token id adds to a text. Immutable; `==` and `hash` follow the fingerprint.

    `tokens[i]` is the bytes of token `i`, or `None` for an unused id. The EOS ids are always special,
    and a special token is never text.
    """

    _tokens: SharedTokens
    _text: TokenText
    _own_special: tuple[int, ...] | None = None  # Its tokenizer's, if that was read and not only recalled.
    _digests: Mapping[str, bytes]
    _label: str

    def __init__(
        self, tokens: Iterable[bytes | None], eos_token_ids: TokenIds, special_token_ids: TokenIds = ()
    ) -> None:
        self._store(*_pack(tokens))
        self._mark(eos_token_ids, special_token_ids)

    @classmethod
    def from_tokenizer(cls, tokenizer: TokenizerLike, eos_token_ids: TokenIds | None = None) -> Vocabulary:
        """The vocabulary of a tokenizer object, a hub name or a path. The tokenizer is never changed.

        `eos_token_ids`, one id or several, replaces the tokenizer's own EOS.
        """
        return resolve_vocabulary(tokenizer, eos_token_ids)

    @property
    def fingerprint(self) -> str:
        """A hex digest of each id's bytes, the special tokens and the EOS ids."""
        return self._fingerprint

    @property
    def eos_token_ids(self) -> tuple[int, ...]:
        """The ids that end a text, sorted."""
        return self._eos_token_ids

    def decode(self, ids: Iterable[SupportsIndex]) -> str:
        """The text of these tokens, special ones left out. Bytes that are not UTF-8 become U+FFFD."""
        tokens = np.array(id_list(ids, "ids", len(self)), dtype=np.intp)
        data, offsets, special = self._tokens.data, self._tokens.offsets, self._text.special
        tokens = tokens[special.take(special.searchsorted(tokens), mode="clip") != tokens]
        spans = zip(offsets[tokens].tolist(), offsets[tokens + 1].tolist(), strict=True)
        return b"".join([data[start:end] for start, end in spans]).decode(errors="replace")

    def __len__(self) -> int:
        return len(self._tokens.offsets) - 1

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        return self._fingerprint == other._fingerprint

    def __hash__(self) -> int:
        return hash(self._fingerprint)

    def __repr__(self) -> str:
        return f"<Vocabulary {self._fingerprint[:12]}: {len(self):,} tokens, EOS {list(self._eos_token_ids)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary._from_bytes, (self._to_bytes(),), {"_label": self._label}

    def __copy__(self) -> Vocabulary:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: object) -> Vocabulary:
        return self

    def _token_bytes(self, token_id: int) -> bytes | None:
        """A token's bytes, even if it is special. `None` for an unused id."""
        start, end = self._tokens.offsets[token_id : token_id + 2].tolist()
        return None if start == end and token_id in self._tokens.unused else self._tokens.data[start:end]

    def _with_label(self, label: str) -> Vocabulary:
        if label == self._label:
            return self
        twin = copy.copy(self)
        twin._label = label
        return twin

    def _with_eos(self, eos_token_ids: TokenIds, special_token_ids: TokenIds) -> Vocabulary:
        """It shares the tokens, their trie and their pieces of masks."""
        twin = copy.copy(self)
        twin._mark(eos_token_ids, special_token_ids)
        return twin

    def _to_bytes(self) -> bytes:
        eos = np.array(self._eos_token_ids, dtype=_UINT32)
        tokens, special = self._tokens, self._text.special
        counts = len(self), len(tokens.unused), len(special), len(eos)
        header = _HEADER.pack(_MAGIC, _VERSION, *counts, bytes.fromhex(self._fingerprint))
        arrays = tokens.offsets, tokens.unused, special, eos
        return b"".join([header, *(array.tobytes() for array in arrays), tokens.data])

    @staticmethod
    def _from_bytes(data: bytes | memoryview) -> Vocabulary:
        """Load what `_to_bytes` wrote. The fingerprint is worked out anew, and is the checksum.

        Pickles name this method and its module, so neither can move.
        """
        view = memoryview(data)
        if len(view) < _HEADER.size or view[: len(_MAGIC)] != _MAGIC:
            raise FormatError("This is not a stored vocabulary.")
        _, version, size, *counts, fingerprint = _HEADER.unpack_from(view)
        if version != _VERSION:
            raise FormatError(f"The stored vocabulary has format {version}; this tokendex reads {_VERSION}.")
        damaged = FormatError("The stored vocabulary is damaged.")
        start = _HEADER.size + _UINT32.itemsize * (size + 1 + sum(counts))
        if start > len(view):
            raise damaged
        numbers = np.frombuffer(bytes(view[_HEADER.size : start]), dtype=_UINT32)
        offsets, unused, special, eos = np.split(numbers, np.cumsum([size + 1, *counts[:2]]))
        if offsets[0] != 0 or offsets[-1] != len(view) - start or (offsets[1:] < offsets[:-1]).any():
            raise damaged
        self = object.__new__(Vocabulary)
        self._store(bytes(view[start:]), offsets, unused)
        try:
            self._mark(eos, special)
        except TokenizerError:
            raise damaged from None
        if self._fingerprint != fingerprint.hex() or not np.array_equal(self._text.special, special):
            raise damaged
        return self

    def _store(self, data: bytes, offsets: NDArray[np.uint32], unused: NDArray[np.uint32]) -> None:
        self._tokens = SharedTokens(data, offsets, unused)
        self._label = f"{len(self):,} tokens"

    def _mark(self, eos_token_ids: TokenIds, special_token_ids: TokenIds) -> None:
        eos = sorted_ids(eos_token_ids, "eos_token_ids", len(self))
        if not eos:
            raise TokenizerError("eos_token_ids is empty. Pass the id of the token that ends a text.")
        special = {*eos, *sorted_ids(special_token_ids, "special_token_ids", len(self))}
        self._eos_token_ids = eos
        self._text = self._tokens.text(np.array(sorted(special), dtype=_UINT32))
        self._digests = {
            "vocabulary": self._tokens.digest,
            "special tokens": digest_parts(self._text.special.data),
            "EOS": digest_parts(np.array(eos, dtype=_UINT32).data),
        }
        self._fingerprint = digest_parts(*self._digests.values()).hex()


class VocabularyStore(Protocol):
    """Keeps vocabularies between processes, under digests of their tokenizers. Neither method raises."""

    def recall(self, digest: str) -> Vocabulary | None: ...

    def remember(self, digest: str, vocabulary: Vocabulary) -> None: ...


def _derive(known: Vocabulary, eos: Eos) -> Vocabulary | None:
    """What the same tokenizer gives with these EOS ids, if that can be told without reading it again."""
    if eos is None or known._own_special is None:
        return None
    return known._with_eos(eos, known._own_special)


# Apart, so that a download holds up no tokenizer that is already loaded.
_objects: Memo[Vocabulary] = Memo(_derive)
_names: Memo[Vocabulary] = Memo(_derive)


def resolve_vocabulary(
    tokenizer: TokenizerLike,
    eos_token_ids: TokenIds | None = None,
    *,
    revision: str | None = None,
    store: VocabularyStore | None = None,
) -> Vocabulary:
    """Look in this process's memo, then in the store, then read the tokenizer.

    `revision` is a branch, tag or commit of a hub name. As in transformers, a local path ignores it.
    """
    eos = None if eos_token_ids is None else sorted_ids(eos_token_ids, "eos_token_ids")
    if isinstance(tokenizer, Vocabulary) and (eos is None or eos == tokenizer.eos_token_ids):
        return tokenizer
    key = id(tokenizer)
    if (known := _objects.get(key, tokenizer, eos)) is not None:
        return known
    if isinstance(tokenizer, (str, os.PathLike)):
        return resolve_name(
            _names, tokenizer, eos, revision, lambda reader, name: _read(reader, eos, store, name)
        )
    with _objects.lock:
        if known := _objects.get(key, tokenizer, eos):
            return known
        if isinstance(tokenizer, Vocabulary):
            return _objects.put(key, tokenizer, eos, unchanging, lambda: _keeping_special(tokenizer, eos))
        from tokendex.tokenizers.readers import reader_for

        reader = reader_for(tokenizer)
        return _objects.put(
            key, tokenizer, eos, reader.watch(), lambda: _read(reader, eos, store, reader.label())
        )


def _keeping_special(vocabulary: Vocabulary, eos: Eos) -> Vocabulary:
    """Its former EOS ids stay special."""
    twin = vocabulary._with_eos(eos or (), vocabulary._text.special)
    twin._own_special = None
    return twin


def _read(reader: Reader, eos: Eos, store: VocabularyStore | None, label: str) -> Vocabulary:
    if eos is None:
        own = reader.eos_token_ids()
        if own is None:
            raise TokenizerError(
                f"The tokenizer {label!r} has no EOS token. Pass eos_token_ids (--eos on the command line) "
                "with the id of the token that ends a text."
            )
        eos = sorted_ids(own, "The tokenizer's EOS")
    content = None if store is None else reader.content()
    if store is None or content is None:
        vocabulary = _build(reader, eos)
    else:
        digest = digest_parts(f"{_READER_REVISION} {eos}".encode(), *content).hex()
        recalled = store.recall(digest)
        vocabulary = _build(reader, eos) if recalled is None else recalled
        if recalled is None:
            store.remember(digest, vocabulary._with_label(label))
    vocabulary = vocabulary._with_label(label)
    vocabulary._tokens = _alive.setdefault(vocabulary._tokens.digest, vocabulary._tokens)
    vocabulary._text = vocabulary._tokens.text(vocabulary._text.special)
    return vocabulary


def _build(reader: Reader, eos: tuple[int, ...]) -> Vocabulary:
    pieces, special = reader.tokens()
    vocabulary = Vocabulary(pieces, eos, special)
    vocabulary._own_special = tuple(special)
    return vocabulary


def _pack(tokens: Iterable[bytes | None]) -> tuple[bytes, NDArray[np.uint32], NDArray[np.uint32]]:
    """The tokens' bytes end to end, their offsets, and the unused ids."""
    if not isinstance(tokens, Iterable) or isinstance(tokens, Mapping | set | frozenset | str | bytes):
        raise TokenizerError(
            f"tokens must list each id's bytes in order; got {type(tokens).__name__}. "
            "For a tokenizer, a name or a path, call Vocabulary.from_tokenizer."
        )
    pieces: list[Any] = list(tokens)
    unused = []
    if set(map(type, pieces)) - {bytes}:
        for token_id, piece in enumerate(pieces):
            if piece is None:
                unused.append(token_id)
                pieces[token_id] = b""
            elif not isinstance(piece, bytes | bytearray):
                raise TokenizerError(
                    f"Token {token_id} is {piece!r:.80}. Pass each token as the bytes that it adds to a "
                    "text, or None for an unused id."
                )
    offsets = np.zeros(len(pieces) + 1, dtype=_UINT32)
    np.cumsum(np.fromiter(map(len, pieces), dtype=_UINT32, count=len(pieces)), out=offsets[1:])
    offsets.flags.writeable = False
    return b"".join(pieces), offsets, np.array(unused, dtype=_UINT32)
