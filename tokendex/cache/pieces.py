"""The file of the pieces of masks that a tokenizer's indexes share. It spares a miss the costly walks."""

from __future__ import annotations

import contextlib
import struct
import time
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from tokendex.cache import keys
from tokendex.cache.disk import Disk
from tokendex.cache.seal import seal, unseal
from tokendex.errors import FormatError
from tokendex.tokenizers import SharedTokens, Vocabulary, token_table

_MAGIC, _MAGIC_1 = b"TDXPIEC2", b"TDXPIEC1"
_HEADER = struct.Struct("<32sI")  # The digest of the tokens, and the compiler's revision.
_SAVE_SECONDS = 60
_DAMAGED = -1  # Less than any count, so the next save replaces the file.
_LARGEST_SHARE = 8  # Of max_size, so that the pieces never crowd the entries out.

# The tokens that have a file's pieces. They will not learn those, so another directory must get them as well.
_loaded: WeakSet[SharedTokens] = WeakSet()


@dataclass(slots=True)
class _Use:
    fingerprint: str  # Of the latest vocabulary with these tokens.
    saved: int = 0  # How many pieces they had learnt when the file was last written, or _DAMAGED.


class SharedPieces:
    """Reads a tokenizer's file once, and writes back what this process has learnt. Nothing here raises."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._uses: WeakKeyDictionary[SharedTokens, _Use] = WeakKeyDictionary()
        self._next_save = 0.0

    def load(self, vocabulary: Vocabulary) -> None:
        tokens, new = token_table(vocabulary).shared, _Use(vocabulary.fingerprint)
        if (use := self._uses.setdefault(tokens, new)) is new and not self._merge(tokens):
            use.saved = _DAMAGED
        use.fingerprint = vocabulary.fingerprint

    def save_at_times(self) -> None:
        if time.monotonic() >= self._next_save:
            self._next_save = time.monotonic() + _SAVE_SECONDS
            self.save()

    def save(self) -> None:
        store = self._disk.store
        for reference in [] if store.read_only else self._uses.keyrefs():
            if (tokens := reference()) is None:
                continue
            use = self._uses[tokens]
            if not self._disk.holds_tokens(tokens.digest, use.fingerprint):  # The cache was cleared.
                continue
            store.touch(name := keys.pieces_name(tokens.digest, keys.compiler()))
            learnt, is_missing = tokens.mask_cache.learnt, store.size_of(name) is None
            if (learnt or tokens in _loaded) if is_missing else learnt > use.saved:
                use.saved = learnt
                self._write(name, tokens)

    def _merge(self, tokens: SharedTokens) -> bool:
        """False if the file is there and cannot be used."""
        name = keys.pieces_name(tokens.digest, keys.compiler())
        try:
            if (data := self._disk.store.get(name)) is not None and (file := unseal_pieces(name, data)):
                tokens.mask_cache.load(file.pieces)
                _loaded.add(tokens)
        except Exception as error:
            self._disk.report_read(name, error)
            return False
        return True

    def _write(self, name: str, tokens: SharedTokens) -> None:
        self._merge(tokens)  # Other processes may have added theirs.
        # It goes unreported: the write of an entry reports the same cause.
        with contextlib.suppress(OSError, MemoryError):
            sealed = seal(
                _MAGIC, _HEADER.pack(tokens.digest, int(keys.compiler())), tokens.mask_cache.store()
            )
            if len(sealed) <= self._disk.store.max_size // _LARGEST_SHARE:
                self._disk.store.put(name, sealed)


class PiecesFile(NamedTuple):
    digest: bytes  # Of its tokens.
    pieces: memoryview


def unseal_pieces(name: str, data: bytes) -> PiecesFile | None:
    """Check all of the file that can be checked without its vocabulary. None if another compiler wrote it."""
    if (sealed := unseal(_MAGIC, data)) is not None and len(sealed) >= _HEADER.size:
        digest, revision = _HEADER.unpack_from(sealed)
        if keys.pieces_name(digest, str(revision)) == name:
            return PiecesFile(digest, sealed[_HEADER.size :]) if str(revision) == keys.compiler() else None
    elif (sealed := unseal(_MAGIC_1, data)) is not None and sealed[:32].hex() + keys.PIECES == name:
        return None
    raise FormatError("The pieces are damaged, or belong to another vocabulary.")
