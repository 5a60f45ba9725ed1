"""From whatever the user passes as a tokenizer to its `Vocabulary`, by the cheapest sound way."""

from __future__ import annotations

import os
import weakref
from typing import Protocol

from tokendex.errors import TokenizerError
from tokendex.tokenizers.files import file_states, settle
from tokendex.tokenizers.memo import Eos, Memo
from tokendex.tokenizers.reader import Reader, unchanging
from tokendex.tokenizers.vocabulary import TokenIds, TokenizerLike, Vocabulary, digest_parts, sorted_ids

# Part of every shelf digest. Raise it when the same tokenizer comes to give another vocabulary.
_READER_REVISION = 1

# Apart, so that a download holds up no tokenizer that is already loaded.
_objects, _names = Memo(), Memo()
_alive: weakref.WeakValueDictionary[str, Vocabulary] = weakref.WeakValueDictionary()


class VocabularyShelf(Protocol):
    """Keeps vocabularies between processes, under digests of their tokenizers. Neither method raises."""

    def recall(self, digest: str) -> Vocabulary | None: ...

    def remember(self, digest: str, vocabulary: Vocabulary) -> None: ...


def resolve_vocabulary(
    tokenizer: TokenizerLike,
    eos_token_ids: TokenIds | None = None,
    *,
    revision: str | None = None,
    shelf: VocabularyShelf | None = None,
) -> Vocabulary:
    """Look in this process's memo, then on the shelf, then read the tokenizer.

    `revision` is a branch, tag or commit of a hub name. As in transformers, a local path ignores it.
    """
    eos = None if eos_token_ids is None else sorted_ids(eos_token_ids, "eos_token_ids")
    if isinstance(tokenizer, Vocabulary) and (eos is None or eos == tokenizer.eos_token_ids):
        return tokenizer
    key = id(tokenizer)
    if (known := _objects.get(key, tokenizer, eos)) is not None:
        return known
    if isinstance(tokenizer, (str, os.PathLike)):
        return _resolve_name(tokenizer, eos, revision, shelf)
    with _objects.lock:
        if known := _objects.get(key, tokenizer, eos):
            return known
        if isinstance(tokenizer, Vocabulary):
            return _objects.put(key, tokenizer, eos, unchanging, lambda: tokenizer._with_eos(eos or ()))
        from tokendex.tokenizers.kinds import reader_for

        reader = reader_for(tokenizer)
        return _objects.put(
            key, tokenizer, eos, reader.watch(), lambda: _read(reader, eos, shelf, reader.label())
        )


def _resolve_name(
    given: str | os.PathLike[str], eos: Eos, revision: str | None, shelf: VocabularyShelf | None
) -> Vocabulary:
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
        from tokendex.tokenizers import loading

        if not local and not isinstance(given, str):
            raise loading.no_such_path(name)

        def read() -> Vocabulary:
            reader = loading.load_path(subject) if local else loading.load_name(name, revision)
            return _read(reader, eos, shelf, name)

        if not local:
            return _names.put(key, subject, eos, unchanging, read)
        states = file_states(subject)
        if not settle(states) or file_states(subject) != states:
            return read()
        return _names.put(key, subject, eos, file_states, read)


def _read(reader: Reader, eos: Eos, shelf: VocabularyShelf | None, label: str) -> Vocabulary:
    if eos is None:
        own = reader.eos_token_ids()
        if own is None:
            raise TokenizerError(
                f"The tokenizer {label!r} has no EOS token. Pass eos_token_ids (--eos on the command line) "
                "with the id of the token that ends a text."
            )
        eos = sorted_ids(own, "The tokenizer's EOS")
    content = None if shelf is None else reader.content()
    if shelf is None or content is None:
        vocabulary = _build(reader, eos)
    else:
        digest = digest_parts(f"{_READER_REVISION} {eos}".encode(), *content).hex()
        recalled = shelf.recall(digest)
        vocabulary = _build(reader, eos) if recalled is None else recalled
        if recalled is None:
            shelf.remember(digest, vocabulary._with_label(label))
    # Equal vocabularies share their arrays, and so the trie that the engine builds on them.
    vocabulary = _alive.get(vocabulary.fingerprint, vocabulary)._with_label(label)
    _alive.setdefault(vocabulary.fingerprint, vocabulary)
    return vocabulary


def _build(reader: Reader, eos: tuple[int, ...]) -> Vocabulary:
    pieces, special = reader.tokens()
    return Vocabulary(pieces, eos, special)
