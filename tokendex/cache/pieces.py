"""The file of the pieces of masks that a vocabulary's indexes share. It spares a miss the costly walks."""

from __future__ import annotations

import contextlib
import time
from weakref import WeakKeyDictionary, WeakSet

from tokendex.cache.disk import Disk
from tokendex.cache.keys import pieces_name, vocabulary_name
from tokendex.cache.seal import seal, unseal
from tokendex.errors import FormatError
from tokendex.tokenizers import TokenText, Vocabulary, token_text

_MAGIC = b"TDXPIEC1"
_FINGERPRINT_BYTES = 32
_SAVE_SECONDS = 60
_DAMAGED = -1  # Less than any count, so the next save replaces the file.
_LARGEST_SHARE = 8  # Of max_size, so that the pieces never crowd the entries out.

# The tokens that have a file's pieces. They will not learn those, so another directory must get them as well.
_loaded: WeakSet[TokenText] = WeakSet()


class SharedPieces:
    """Reads a vocabulary's file once, and writes back what this process has learnt. Nothing here raises."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        # [tokens, fingerprint] -> how many pieces they had learnt when the file was last written, or _DAMAGED
        self._saved: WeakKeyDictionary[TokenText, dict[str, int]] = WeakKeyDictionary()
        self._next_save = 0.0

    def load(self, vocabulary: Vocabulary) -> None:
        saved = self._saved.setdefault(text := token_text(vocabulary), {})
        if vocabulary.fingerprint not in saved:
            saved[vocabulary.fingerprint] = 0
            if not self._merge(vocabulary.fingerprint, text):
                saved[vocabulary.fingerprint] = _DAMAGED

    def save_at_times(self) -> None:
        if time.monotonic() >= self._next_save:
            self._next_save = time.monotonic() + _SAVE_SECONDS
            self.save()

    def save(self) -> None:
        store = self._disk.store
        for reference in [] if store.read_only else self._saved.keyrefs():
            if (text := reference()) is None:
                continue
            for fingerprint, saved in list(self._saved[text].items()):
                if store.size_of(vocabulary_name(fingerprint)) is None:  # The cache was cleared.
                    continue
                store.touch(name := pieces_name(fingerprint))
                learnt, is_missing = text.library.learnt, store.size_of(name) is None
                if (learnt or text in _loaded) if is_missing else learnt > saved:
                    self._saved[text][fingerprint] = learnt
                    self._write(fingerprint, text)

    def _merge(self, fingerprint: str, text: TokenText) -> bool:
        """False if the file is there and cannot be used."""
        name = pieces_name(fingerprint)
        try:
            if (data := self._disk.store.get(name)) is not None:
                text.library.load(unseal_pieces(name, data))
                _loaded.add(text)
        except Exception as error:
            self._disk.report_read(name, error)
            return False
        return True

    def _write(self, fingerprint: str, text: TokenText) -> None:
        self._merge(fingerprint, text)  # Other processes may have added theirs.
        # It goes unreported: the write of an entry reports the same cause.
        with contextlib.suppress(OSError, MemoryError):
            sealed = seal(_MAGIC, bytes.fromhex(fingerprint), text.library.store())
            if len(sealed) <= self._disk.store.max_size // _LARGEST_SHARE:
                self._disk.store.put(pieces_name(fingerprint), sealed)


def unseal_pieces(name: str, data: bytes) -> memoryview:
    """Check all of the file that can be checked without its vocabulary."""
    sealed = unseal(_MAGIC, data)
    if sealed is None or pieces_name(sealed[:_FINGERPRINT_BYTES].hex()) != name:
        raise FormatError("The pieces are damaged, or belong to another vocabulary.")
    return sealed[_FINGERPRINT_BYTES:]
