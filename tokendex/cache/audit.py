"""Check stored files: for `list`, `verify`, `export` and `import`."""

from __future__ import annotations

import functools
from collections.abc import Callable

from tokendex.cache import keys
from tokendex.cache.disk import read_alias, read_vocabulary
from tokendex.cache.entry import Entry, read_entry
from tokendex.cache.faults import reason
from tokendex.errors import FormatError
from tokendex.index import Index, compile_source
from tokendex.tokenizers import Vocabulary, vocabulary_digests


class Auditor:
    """Checks the files of a directory or a bundle. `read` gives a file's bytes, or None if it is absent."""

    def __init__(self, read: Callable[[str], bytes | None]) -> None:
        self._read = read
        # Files come in the order of their names, which keeps a vocabulary's entries together.
        self.vocabulary = functools.lru_cache(maxsize=2)(self._load_vocabulary)

    def check(self, name: str, data: bytes, *, rebuild: bool = False) -> None:
        """Raise FormatError unless the file is sound."""
        if name.endswith(keys.INDEX):
            entry = read_entry(name, data)
            vocabulary = self.vocabulary(entry.parts.fingerprint)
            if entry.parts.digests != vocabulary_digests(vocabulary):
                raise FormatError("The entry names another vocabulary than its key does.")
            if entry.parts.compiler == keys.compiler():
                Index.from_bytes(entry.payload, vocabulary)
            if rebuild:
                _rebuild(entry, vocabulary)
        elif name.endswith(keys.VOCABULARY):
            read_vocabulary(name, data)
        elif name.endswith(keys.ALIAS):
            read_alias(name, data)
        else:
            from tokendex.cache.signing import check_value

            check_value(name, data)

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
    for what, stored, ours in [
        ("compiler", parts.compiler, keys.compiler()),
        ("Unicode version", parts.unicode_version, parts.source.unicode_version),
    ]:
        if stored != ours:
            raise FormatError(f"It cannot be rebuilt: its {what} is {stored!r}, and ours is {ours!r}.")
    try:
        rebuilt = compile_source(parts.source, vocabulary, entry.limits).to_bytes()
    except Exception as error:  # A later release may have stored a kind or an option that we lack.
        raise FormatError(f"It cannot be rebuilt: {reason(error)}.") from None
    if rebuilt != entry.payload:
        raise FormatError("A fresh compile gives another index.")
