"""`Vocabulary`, and how a tokenizer becomes one: it is read once, and again only if it has changed."""

from __future__ import annotations

import copy
import os
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, SupportsIndex, TypeAlias, Union

import numpy as np

from tokendex.concurrency import PerProcess
from tokendex.errors import FormatError, TokenizerError
from tokendex.tokenizers import format as stored
from tokendex.tokenizers.digest import digest_parts
from tokendex.tokenizers.files import file_states, settle
from tokendex.tokenizers.ids import TokenIds, id_list, sorted_ids
from tokendex.tokenizers.table import SharedTokens, TokenTable

if TYPE_CHECKING:
    from tokendex.tokenizers.readers.base import Reader, Stamp

# The tokenizer classes come from libraries that we must not import, hence `Any`.
TokenizerLike: TypeAlias = Union["Vocabulary", str, os.PathLike[str], Any]
# The EOS ids that the caller passed, or None for the tokenizer's own.
_Eos: TypeAlias = tuple[int, ...] | None

# Part of every stored digest. Raise it when the same tokenizer comes to give another vocabulary.
_READER_REVISION = 1
_MAX_EOS_CHOICES = 16
_MAX_HELD = 16

# By their digest, so that tokenizers with equal tokens share one trie.
_alive: weakref.WeakValueDictionary[bytes, SharedTokens] = weakref.WeakValueDictionary()


class Vocabulary:
    """What each token id adds to a text. Immutable; `==` and `hash` follow the fingerprint.

    `tokens[i]` is the bytes of token `i`, or `None` for an unused id. The EOS ids are always special,
    and a special token is never text.
    """

    _own_special: tuple[int, ...] | None = None  # Its tokenizer's, if that was read and not only recalled.

    def __init__(
        self, tokens: Iterable[bytes | None], eos_token_ids: TokenIds, special_token_ids: TokenIds = ()
    ) -> None:
        self._mark(stored.pack_tokens(tokens), eos_token_ids, special_token_ids)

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
        data, offsets, special = self._table.data, self._table.offsets, self._table.special
        tokens = tokens[special.take(special.searchsorted(tokens), mode="clip") != tokens]
        spans = zip(offsets[tokens].tolist(), offsets[tokens + 1].tolist(), strict=True)
        return b"".join([data[start:end] for start, end in spans]).decode(errors="replace")

    def __len__(self) -> int:
        return len(self._table.offsets) - 1

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        return self._fingerprint == other._fingerprint

    def __hash__(self) -> int:
        return hash(self._fingerprint)

    def __repr__(self) -> str:
        return f"<Vocabulary {self._fingerprint[:12]}: {len(self):,} tokens, EOS {list(self._eos_token_ids)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary._from_bytes, (vocabulary_to_bytes(self),), {"_label": self._label}

    def __copy__(self) -> Vocabulary:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: object) -> Vocabulary:
        return self

    @staticmethod
    def _from_bytes(data: bytes | memoryview) -> Vocabulary:
        """Pickles name this method and its module, so neither can move."""
        return vocabulary_from_bytes(data)

    def _mark(self, tokens: SharedTokens, eos_token_ids: TokenIds, special_token_ids: TokenIds) -> None:
        size = len(tokens.offsets) - 1
        eos = sorted_ids(eos_token_ids, "eos_token_ids", size)
        if not eos:
            raise TokenizerError("eos_token_ids is empty", remedy="Pass the id of the token that ends a text")
        special = {*eos, *sorted_ids(special_token_ids, "special_token_ids", size)}
        self._eos_token_ids, self._label = eos, f"{size:,} tokens"
        self._table = tokens.table(np.array(sorted(special), dtype=stored.UINT32))
        self._digests = {
            "vocabulary": tokens.digest,
            "special tokens": digest_parts(self._table.special.data),
            "EOS": digest_parts(np.array(eos, dtype=stored.UINT32).data),
        }
        self._fingerprint = digest_parts(*self._digests.values()).hex()


class Identity(NamedTuple):
    """What tells a vocabulary from others: to a key, and to a person."""

    fingerprint: str
    digests: Mapping[str, bytes]  # The fingerprint's parts: "vocabulary", "special tokens" and "EOS".
    label: str  # Its name in listings, which is no part of the fingerprint.


def identity_of(vocabulary: Vocabulary) -> Identity:
    return Identity(vocabulary._fingerprint, vocabulary._digests, vocabulary._label)


def token_table(vocabulary: Vocabulary) -> TokenTable:
    """Equal vocabularies that were read from tokenizers share the object."""
    return vocabulary._table


def with_label(vocabulary: Vocabulary, label: str) -> Vocabulary:
    twin = copy.copy(vocabulary)
    twin._label = label
    return twin


def with_token_ids(vocabulary: Vocabulary, eos: TokenIds, special: TokenIds) -> Vocabulary:
    """The same tokens, trie and partial masks, with just these EOS ids and special ids."""
    twin = object.__new__(Vocabulary)
    twin._mark(vocabulary._table.shared, eos, special)
    twin._label = vocabulary._label
    return twin


def vocabulary_to_bytes(vocabulary: Vocabulary) -> bytes:
    """The stored form, which holds no label."""
    return stored.write(vocabulary._table, vocabulary._eos_token_ids, vocabulary._fingerprint)


def vocabulary_from_bytes(data: bytes | memoryview) -> Vocabulary:
    """Raises `FormatError` unless it is sound. The fingerprint is worked out anew, and is the checksum."""
    tokens, special, eos, fingerprint = stored.read(data)
    vocabulary = object.__new__(Vocabulary)
    try:
        vocabulary._mark(tokens, eos, special)
    except TokenizerError:
        raise FormatError(stored.DAMAGED) from None
    if vocabulary._fingerprint != fingerprint or not np.array_equal(vocabulary._table.special, special):
        raise FormatError(stored.DAMAGED)
    return vocabulary


class VocabularyStore(Protocol):
    """Keeps vocabularies between processes, under digests of their tokenizers. Neither method raises."""

    def recall(self, digest: str) -> Vocabulary | None: ...

    def remember(self, digest: str, vocabulary: Vocabulary) -> None: ...


@dataclass(slots=True)
class _Seen:
    owner: object  # A weak reference to the tokenizer, or else the tokenizer, so that its id stays its own.
    stamp: Stamp
    stamped: object
    vocabularies: dict[_Eos, Vocabulary] = field(default_factory=dict)

    def is_current(self, subject: Any) -> bool:
        stamped = self.stamp(subject)
        if stamped != self.stamped:
            return False
        # Equal parts that were replaced compare by identity next time, which takes no walk through them.
        self.stamped = stamped
        return True

    def derive(self, eos: _Eos) -> Vocabulary | None:
        """What the tokenizer gives with these EOS ids, if that can be told without reading it again."""
        for known in self.vocabularies.values():
            if eos is not None and known._own_special is not None:
                derived = with_token_ids(known, eos, known._own_special)
                derived._own_special = known._own_special
                return derived
        return None


class _Memo(PerProcess):
    """Each tokenizer's vocabularies, for as long as it lives. Hold `lock` to `put`; `get` needs none."""

    def __init__(self) -> None:
        self._weak: dict[Hashable, _Seen] = {}
        # Names, paths, and objects that take no weak reference. Only the latest few are kept.
        self._held: dict[Hashable, _Seen] = {}
        super().__init__()

    def _start(self) -> None:
        self.lock = threading.RLock()

    def get(self, key: Hashable, subject: Any, eos: _Eos) -> Vocabulary | None:
        seen = self._weak.get(key) or self._held.get(key)
        return seen.vocabularies.get(eos) if seen and seen.is_current(subject) else None

    def put(
        self,
        key: Hashable,
        subject: Any,
        eos: _Eos,
        read: Callable[[], Vocabulary],
        stamp: Stamp = lambda _: None,
    ) -> Vocabulary:
        """Keep what `read` gives. The stamp is taken first, so a mutation during the read is seen later."""
        seen = self._weak.get(key) or self._held.get(key)
        if seen is None or not seen.is_current(subject):
            seen = _Seen(subject, stamp, stamp(subject))
        seen.vocabularies[eos] = vocabulary = seen.derive(eos) or read()
        if len(seen.vocabularies) > _MAX_EOS_CHOICES:  # That with its own EOS stays: it cannot be derived.
            del seen.vocabularies[next(filter(None, seen.vocabularies))]
        weak = self._weak
        try:
            seen.owner = weakref.ref(subject, lambda _: weak.pop(key, None))
        except TypeError:
            self._held[key] = seen
            if len(self._held) > _MAX_HELD:
                del self._held[next(iter(self._held))]
        else:
            weak[key] = seen
        return vocabulary


# Apart, so that a download holds up no tokenizer that is already loaded.
_objects, _names = _Memo(), _Memo()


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
        return _resolve_name(tokenizer, eos, revision, store)
    with _objects.lock:
        if known := _objects.get(key, tokenizer, eos):
            return known
        if isinstance(tokenizer, Vocabulary):
            special = tokenizer._table.special  # Its former EOS ids stay special.
            return _objects.put(key, tokenizer, eos, lambda: with_token_ids(tokenizer, eos or (), special))
        from tokendex.tokenizers.readers import reader_for

        reader = reader_for(tokenizer)
        return _objects.put(
            key, tokenizer, eos, lambda: _read(reader, eos, store, reader.label()), reader.watch()
        )


def _resolve_name(
    given: str | os.PathLike[str], eos: _Eos, revision: str | None, store: VocabularyStore | None
) -> Vocabulary:
    """A hub name is loaded once, and a path again whenever its files change."""
    name = os.fsdecode(given)
    path = os.path.expanduser(name)
    local = os.path.exists(path)
    subject = os.path.abspath(path) if local else name
    key = subject if local else (name, revision)
    if known := _names.get(key, subject, eos):
        return known
    with _names.lock:
        if known := _names.get(key, subject, eos):
            return known
        from tokendex.tokenizers import readers

        if not local and not isinstance(given, str):
            raise readers.no_such_path(name)

        def load() -> Vocabulary:
            reader = readers.load_path(subject) if local else readers.load_name(name, revision)
            return _read(reader, eos, store, name)

        if not local:
            return _names.put(key, subject, eos, load)
        states = file_states(subject)
        if not settle(states) or file_states(subject) != states:
            return load()
        return _names.put(key, subject, eos, load, file_states)


def load_tokenizer(name: str | os.PathLike[str], revision: str | None = None) -> object:
    """The tokenizer itself, for what it has beside its vocabulary."""
    from tokendex.tokenizers import readers

    path = os.path.expanduser(name)
    reader = readers.load_path(path) if os.path.exists(path) else readers.load_name(os.fspath(name), revision)
    return reader.tokenizer


def _read(reader: Reader, eos: _Eos, store: VocabularyStore | None, label: str) -> Vocabulary:
    if eos is None:
        own = reader.eos_token_ids()
        if own is None:
            raise TokenizerError(
                f"The tokenizer {label!r} has no EOS token",
                place=label,
                remedy="Pass eos_token_ids (--eos on the command line) with the id of the token that ends "
                "a text",
            )
        eos = sorted_ids(own, "The tokenizer's EOS")
    content = None if store is None else reader.content()
    digest = "" if content is None else digest_parts(f"{_READER_REVISION} {eos}".encode(), *content).hex()
    vocabulary = store.recall(digest) if store is not None and digest else None
    if vocabulary is None:
        vocabulary = _build(reader, eos)
        if store is not None and digest:
            store.remember(digest, vocabulary)
    table = vocabulary._table
    vocabulary._table = _alive.setdefault(table.shared.digest, table.shared).table(table.special)
    vocabulary._label = label
    return vocabulary


def _build(reader: Reader, eos: tuple[int, ...]) -> Vocabulary:
    tokens, special = reader.tokens()
    vocabulary = Vocabulary(tokens, eos, special)
    vocabulary._own_special = tuple(special)
    return vocabulary
