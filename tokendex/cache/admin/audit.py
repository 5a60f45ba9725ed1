"""Check stored files: for `list`, `verify`, `export` and `import`."""

from __future__ import annotations

import contextlib
import functools
import itertools
import random
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tokendex.cache import filenames
from tokendex.cache.disk import load_vocabulary, read_alias, read_eos_file, read_vocabulary
from tokendex.cache.entry import Entry, load_entry, read_entry
from tokendex.cache.faults import reason
from tokendex.cache.parts import read_part
from tokendex.cache.shared_masks import read_masks_file
from tokendex.concurrency import cached_property
from tokendex.errors import FormatError, LimitError
from tokendex.index import Index, compile_source, compiler_revision, load_index, tokens_in
from tokendex.migrations.entries import EARLIER_COMPILERS, with_earlier_defaults
from tokendex.tokenizers import Vocabulary, identity_of, token_table, with_token_ids

# Two indexes are compared along so many walks of so many tokens.
_WALKS, _STEPS = 8, 48
_MOST_SECONDS = 10  # Only an ambiguous grammar takes that long.
_ENTRIES_FOR_MASKS = 50


class Auditor:
    """Checks the files of a directory or a bundle. `read` gives a file's bytes, or None if it is absent."""

    def __init__(self, read: Callable[[str], bytes | None], names: Sequence[str] = ()) -> None:
        self._read, self._names = read, names
        self._eos_names = [name for name in names if name.endswith(filenames.EOS)]
        # Files come in the order of their names, which keeps a vocabulary's entries together.
        self.vocabulary = functools.lru_cache(maxsize=2)(self._load_vocabulary)

    def check(self, name: str, data: bytes, *, rebuild: bool = False) -> None:
        """Raise FormatError unless the file is sound."""
        if name.endswith(filenames.INDEX):
            entry = read_entry(name, data)
            vocabulary = self.vocabulary(entry.parts.fingerprint)
            if entry.parts.digests != identity_of(vocabulary).digests:
                raise FormatError("The entry names another vocabulary than its key does.")
            if entry.parts.compiler in (compiler_revision(), *EARLIER_COMPILERS):
                load_entry(name, data, vocabulary, foreign=True)
            if rebuild:
                _rebuild(entry, vocabulary)
        elif name.endswith(filenames.PART):
            read_part(name, data)
        elif name.endswith(filenames.MASKS):
            self._check_masks(name, data, rebuild)
        elif name.endswith(filenames.VOCABULARY):
            read_vocabulary(name, data)
        elif name.endswith(filenames.EOS):
            read_eos_file(name, data, self.vocabulary)
        elif name.endswith(filenames.ALIAS):
            read_alias(name, data)
        else:
            from tokendex.cache.memoize.signing import check_value

            check_value(name, data)

    def _check_masks(self, name: str, data: bytes, rebuild: bool) -> None:
        if (file := read_masks_file(name, data)) is None:  # It serves no look-up of ours.
            return
        # As an alias may, they can outlast their vocabulary. If that is damaged, its own check fails.
        if (fingerprint := self._whole_vocabularies.get(file.digest)) is None:
            return
        own = self._load_vocabulary(fingerprint)  # So that no other check rests on these masks.
        token_table(own).mask_cache.load(file.partial_masks)
        for indexes in itertools.islice(self._with_and_without(own), _ENTRIES_FOR_MASKS if rebuild else 0):
            if not _masks_agree(*indexes):
                raise FormatError("A fresh walk of the vocabulary gives other masks.")

    def _with_and_without(self, loaded: Vocabulary) -> Iterator[tuple[Index, Index]]:
        """Each entry for its tokens, with the partial masks that it has loaded and without."""
        for name in self._names:
            with contextlib.suppress(FormatError, OSError):  # The entry's own check reports that.
                entry = read_entry(name, self._read(name) or b"") if name.endswith(filenames.INDEX) else None
                if entry and entry.parts.digests["vocabulary"] == token_table(loaded).shared.digest:
                    bare = self.vocabulary(entry.parts.fingerprint)
                    twin = with_token_ids(loaded, bare.eos_token_ids, token_table(bare).special)
                    yield Index.from_bytes(entry.payload, twin), Index.from_bytes(entry.payload, bare)

    @cached_property
    def _whole_vocabularies(self) -> dict[bytes, str]:
        """[digest of the tokens] -> the fingerprint of a vocabulary that has them"""
        found = {}
        for name in self._names:
            with contextlib.suppress(FormatError):
                if name.endswith(filenames.VOCABULARY):
                    vocabulary = self._load_vocabulary(name.removesuffix(filenames.VOCABULARY))
                    found[token_table(vocabulary).shared.digest] = vocabulary.fingerprint
        return found

    def _load_vocabulary(self, fingerprint: str) -> Vocabulary:
        try:
            return load_vocabulary(fingerprint, self._read, self._eos_names)
        except (FormatError, OSError) as error:
            raise FormatError(f"Its vocabulary cannot be read: {reason(error)}.") from None


def _rebuild(entry: Entry, vocabulary: Vocabulary) -> None:
    parts = entry.parts
    is_old = parts.compiler != compiler_revision() and parts.compiler in EARLIER_COMPILERS
    for what, stored, ours in [
        ("compiler", compiler_revision() if is_old else parts.compiler, compiler_revision()),
        ("Unicode version", parts.unicode_version, parts.source.unicode_version),
    ]:
        if stored != ours:
            raise FormatError(f"It cannot be rebuilt: its {what} is {stored!r}, and ours is {ours!r}.")
    try:
        source = with_earlier_defaults(parts.source) if is_old else parts.source
        rebuilt = compile_source(source, vocabulary, entry.limits)
    except Exception as error:  # A later release may have stored a kind or an option that we lack.
        raise FormatError(f"It cannot be rebuilt: {reason(error)}.") from None
    if not (is_old or rebuilt.to_bytes() == entry.payload) or not _masks_agree(
        load_index(entry.payload, vocabulary, entry.partial_masks),
        rebuilt,
        may_be_narrower=is_old and parts.source.kind not in ("regex", "fsm"),
    ):
        raise FormatError("A fresh compile gives another index.")


def _masks_agree(stored: Index, fresh: Index, *, may_be_narrower: bool = False) -> bool:
    """Raises FormatError if the walks run out of time or work, since they then vouch for nothing."""
    try:
        return _walks_agree(stored, fresh, may_be_narrower)
    except LimitError as error:
        raise FormatError(f"Its masks could not all be compared. {error}") from None


def _walks_agree(stored: Index, fresh: Index, may_be_narrower: bool) -> bool:
    rng, stop = random.Random(0), time.thread_time() + _MOST_SECONDS
    masks = np.empty((2, token_table(stored.vocabulary).mask_words), np.int32)
    for _ in range(_WALKS):
        matchers = stored.matcher(), fresh.matcher()
        for _ in range(_STEPS):
            if time.thread_time() > stop:
                raise FormatError(f"Its masks could not all be compared within {_MOST_SECONDS} s.")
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
