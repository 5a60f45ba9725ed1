"""An entry's first partial masks. No request waits for them: a process appends them as it exits.

They come of a fresh copy of the index. Those that its generations needed would tell the disk what they wrote.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable
from weakref import ref

from tokendex.cache.entry import lacks_masks, load_entry, pack_masks
from tokendex.cache.filenames import vocabulary_name
from tokendex.cache.stores.files import FileStore
from tokendex.errors import TokendexError
from tokendex.index import engine_of
from tokendex.tokenizers import Vocabulary

_WORK = 40_000  # For each entry, in nodes of the trie: about 2 ms.
_MOST_SECONDS = 0.5  # For them all.


def add_first_masks(store: FileStore, entries: Iterable[tuple[str, ref[Vocabulary]]]) -> None:
    stop = time.monotonic() + _MOST_SECONDS
    for name, reference in entries:
        if time.monotonic() > stop:
            return
        with contextlib.suppress(OSError, MemoryError, TokendexError):  # The entry serves without them.
            vocabulary, data = reference(), store.get(name, touch=False)
            if vocabulary is not None and data is not None and lacks_masks(data):
                index, _ = load_entry(name, data, vocabulary)
                masks = pack_masks(engine_of(index).work_ahead(_WORK))
                beside = store.size_of(vocabulary_name(vocabulary.fingerprint)) or 0
                store.require_room(beside, len(data) + len(masks))  # Or they would evict their own entry.
                store.extend(name, len(data), masks)
