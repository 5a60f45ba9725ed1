"""The file of the partial masks that a tokenizer's indexes share. It spares a miss the costly walks."""

from __future__ import annotations

import contextlib
import struct
import time
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from tokendex.cache.checksum import checked, with_checksum
from tokendex.cache.disk import Disk
from tokendex.cache.filenames import masks_name
from tokendex.errors import FormatError
from tokendex.index import compiler_revision
from tokendex.tokenizers import SharedTokens, TokenTable, Vocabulary, token_table

_MAGIC = b"TDXPIEC2"
_HEADER = struct.Struct("<32sI")  # The digest of the tokens, and the compiler's revision.
_SAVE_SECONDS = 60
_FEWEST_TOKENS = 1000  # To walk fewer is quicker than to read a file.
_DAMAGED = -1  # Less than any count, so the next save replaces the file.
_LARGEST_SHARE = 8  # Of max_size, so that the file never crowds the entries out.

# The tokens that have a file's masks. They will not learn those, so another directory must get them as well.
_loaded: WeakSet[SharedTokens] = WeakSet()


@dataclass(slots=True)
class _Use:
    fingerprint: str  # Of the latest vocabulary with these tokens.
    saved: int = 0  # How many partial masks they had learnt when the file was last written, or _DAMAGED.


class SharedMasks:
    """Reads a tokenizer's file once, and writes back what this process has learnt. Nothing here raises."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._uses: WeakKeyDictionary[SharedTokens, _Use] = WeakKeyDictionary()
        self.served: WeakSet[TokenTable] = WeakSet()  # These need no `load`.
        self.next_save = 0.0  # A miss after this time of `time.monotonic` should `save`.

    def load(self, vocabulary: Vocabulary) -> None:
        if len(vocabulary) >= _FEWEST_TOKENS:
            tokens, new = token_table(vocabulary).shared, _Use(vocabulary.fingerprint)
            if (use := self._uses.setdefault(tokens, new)) is new and not self._merge(tokens):
                use.saved = _DAMAGED
            use.fingerprint = vocabulary.fingerprint
        self.served.add(token_table(vocabulary))

    def save(self) -> None:
        store, self.next_save = self._disk.store, time.monotonic() + _SAVE_SECONDS
        for reference in [] if store.read_only else self._uses.keyrefs():
            if (tokens := reference()) is None:
                continue
            use = self._uses[tokens]
            if not self._disk.holds_tokens(tokens.digest, use.fingerprint):  # The cache was cleared.
                continue
            store.touch(name := masks_name(tokens.digest, compiler_revision()))
            learnt, is_missing = tokens.mask_cache.learnt, store.size_of(name) is None
            if (learnt or tokens in _loaded) if is_missing else learnt > use.saved:
                use.saved = learnt
                self._write(name, tokens)

    def _merge(self, tokens: SharedTokens) -> bool:
        """False if the file is there and cannot be used."""
        name = masks_name(tokens.digest, compiler_revision())
        try:
            if (data := self._disk.store.get(name)) is not None and (file := read_masks_file(name, data)):
                tokens.mask_cache.load(file.partial_masks)
                _loaded.add(tokens)
        except Exception as error:
            self._disk.report_read(name, error)
            return False
        return True

    def _write(self, name: str, tokens: SharedTokens) -> None:
        self._merge(tokens)  # Other processes may have added theirs.
        # It goes unreported: the write of an entry reports the same cause.
        with contextlib.suppress(OSError, MemoryError):
            content = with_checksum(
                _MAGIC, _HEADER.pack(tokens.digest, int(compiler_revision())), tokens.mask_cache.store()
            )
            if len(content) <= self._disk.store.max_size // _LARGEST_SHARE:
                self._disk.store.put(name, content)


class MasksFile(NamedTuple):
    digest: bytes  # Of its tokens.
    partial_masks: memoryview


def read_masks_file(name: str, data: bytes) -> MasksFile | None:
    """Check all of the file that can be checked without its vocabulary. None if another compiler wrote it."""
    if (content := checked(_MAGIC, data)) is not None and len(content) >= _HEADER.size:
        digest, revision = _HEADER.unpack_from(content)
        if masks_name(digest, str(revision)) == name:
            return (
                MasksFile(digest, content[_HEADER.size :]) if str(revision) == compiler_revision() else None
            )
    from tokendex.migrations.entries import is_earlier_masks_file

    if is_earlier_masks_file(name, data):
        return None
    raise FormatError("The partial masks are damaged, or belong to another vocabulary.")
