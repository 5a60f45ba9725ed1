"""Check stored files: for `list`, `verify`, `export` and `import`."""

from __future__ import annotations

import contextlib
import functools
import random
import time
from collections.abc import Callable, Iterable

import numpy as np

from tokendex.cache import keys
from tokendex.cache.disk import read_alias, read_vocabulary
from tokendex.cache.entry import Entry, load_index, read_entry
from tokendex.cache.faults import reason
from tokendex.cache.parts import unseal_part
from tokendex.cache.pieces import unseal_pieces
from tokendex.errors import FormatError, LimitError
from tokendex.index import Index, compile_source, index_with_pieces, tokens_in
from tokendex.tokenizers import Vocabulary, token_text, vocabulary_digests

# Two indexes are compared along so many walks of so many tokens.
_WALKS, _STEPS = 8, 48
_MOST_SECONDS = 10  # Only an ambiguous grammar takes that long.
_ENTRIES_FOR_PIECES = 50


class Auditor:
    """Checks the files of a directory or a bundle. `read` gives a file's bytes, or None if it is absent."""

    def __init__(self, read: Callable[[str], bytes | None], names: Iterable[str] = ()) -> None:
        self._read, self._names = read, names
        # Files come in the order of their names, which keeps a vocabulary's entries together.
        self.vocabulary = functools.lru_cache(maxsize=2)(self._load_vocabulary)

    def check(self, name: str, data: bytes, *, rebuild: bool = False) -> None:
        """Raise FormatError unless the file is sound."""
        if name.endswith(keys.INDEX):
            entry = read_entry(name, data)
            vocabulary = self.vocabulary(entry.parts.fingerprint)
            if entry.parts.digests != vocabulary_digests(vocabulary):
                raise FormatError("The entry names another vocabulary than its key does.")
            if entry.parts.compiler in (keys.compiler(), *keys.EARLIER_COMPILERS):
                load_index(name, data, vocabulary, foreign=True)
            if rebuild:
                _rebuild(entry, vocabulary)
        elif name.endswith(keys.PART):
            unseal_part(name, data)
        elif name.endswith(keys.PIECES):
            self._check_pieces(name, data, rebuild)
        elif name.endswith(keys.VOCABULARY):
            read_vocabulary(name, data)
        elif name.endswith(keys.ALIAS):
            read_alias(name, data)
        else:
            from tokendex.cache.memoize.signing import check_value

            check_value(name, data)

    def _check_pieces(self, name: str, data: bytes, rebuild: bool) -> None:
        pieces = unseal_pieces(name, data)
        try:
            # A vocabulary of its own, so that no other check rests on these pieces.
            vocabulary = self._load_vocabulary(name.removesuffix(keys.PIECES))
        except FormatError:  # As an alias may, they have outlasted it. If it is damaged, its own check fails.
            return
        token_text(vocabulary).library.load(pieces)
        if rebuild:
            self._try_pieces(vocabulary)

    def _try_pieces(self, vocabulary: Vocabulary) -> None:
        """The vocabulary's entries must have the same masks with its shared pieces as without."""
        prefix = keys.family(vocabulary.fingerprint)
        names = [name for name in self._names if name.startswith(prefix) and name.endswith(keys.INDEX)]
        for name in names[:_ENTRIES_FOR_PIECES]:
            indexes = []
            with contextlib.suppress(FormatError, OSError):  # The entry's own check reports that.
                payload = read_entry(name, self._read(name) or b"").payload
                both = vocabulary, self.vocabulary(vocabulary.fingerprint)
                indexes = [Index.from_bytes(payload, each) for each in both]
            if indexes and not _masks_agree(*indexes):
                raise FormatError("A fresh walk of the vocabulary gives other masks.")

    def _load_vocabulary(self, fingerprint: str) -> Vocabulary:
        name = keys.vocabulary_name(fingerprint)
        try:
            if not keys.is_stored_name(name) or (data := self._read(name)) is None:
                raise FormatError("it is missing")
            return read_vocabulary(name, data)
        except (FormatError, OSError) as error:
            raise FormatError(f"Its vocabulary cannot be read: {reason(error)}.") from None


def _rebuild(entry: Entry, vocabulary: Vocabulary) -> None:
    parts = entry.parts
    is_old = parts.compiler != keys.compiler() and parts.compiler in keys.EARLIER_COMPILERS
    for what, stored, ours in [
        ("compiler", keys.compiler() if is_old else parts.compiler, keys.compiler()),
        ("Unicode version", parts.unicode_version, parts.source.unicode_version),
    ]:
        if stored != ours:
            raise FormatError(f"It cannot be rebuilt: its {what} is {stored!r}, and ours is {ours!r}.")
    try:
        rebuilt = compile_source(parts.source, vocabulary, entry.limits)
    except Exception as error:  # A later release may have stored a kind or an option that we lack.
        raise FormatError(f"It cannot be rebuilt: {reason(error)}.") from None
    if not (is_old or rebuilt.to_bytes() == entry.payload) or not _masks_agree(
        index_with_pieces(entry.payload, entry.pieces, vocabulary),
        rebuilt,
        may_be_narrower=is_old and parts.source.kind not in ("regex", "fsm"),
    ):
        raise FormatError("A fresh compile gives another index.")


def _masks_agree(stored: Index, fresh: Index, *, may_be_narrower: bool = False) -> bool:
    try:
        return _walks_agree(stored, fresh, may_be_narrower)
    except LimitError:  # A grammar that is too ambiguous to walk further has agreed so far.
        return True


def _walks_agree(stored: Index, fresh: Index, may_be_narrower: bool) -> bool:
    rng, stop = random.Random(0), time.thread_time() + _MOST_SECONDS
    masks = np.empty((2, token_text(stored.vocabulary).mask_words), np.int32)
    for _ in range(_WALKS):
        matchers = stored.matcher(), fresh.matcher()
        for _ in range(_STEPS):
            if time.thread_time() > stop:
                return True
            for matcher, mask in zip(matchers, masks, strict=True):
                matcher.fill_bitmask(mask)
            allowed = tokens_in(masks[0])
            if (masks[0] & ~masks[1] if may_be_narrower else masks[0] ^ masks[1]).any() or not len(allowed):
                return False
            # Low ids are mostly single bytes, among them those that end a string.
            token = allowed[rng.randrange(min(len(allowed), rng.choice((8, 100, len(allowed)))))]
            if not all(matcher.advance(token) for matcher in matchers):
                return False
    return True
