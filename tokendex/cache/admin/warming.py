"""What `tokendex warm` adds to an entry: nearly all its partial masks, and not only the first."""

from __future__ import annotations

from tokendex.cache.entry import KeyParts, pack_entry, read_entry
from tokendex.cache.index_cache import Compiler
from tokendex.frontends.expression import Limits
from tokendex.index import Index, compiler_revision, engine_of

_WORK = 60_000_000  # In nodes of the trie: about a second.


def warmed_entry(
    name: str, data: bytes, index: Index, title: str, limits: Limits | None, compiler: Compiler
) -> bytes | None:
    """The index's entry under its present key, or None if `data`, its entry under `name`, is that already."""
    entry = read_entry(name, data)
    if entry.is_warmed:
        return None
    parts, compile_ns = entry.parts, entry.compile_ns
    if parts.compiler == compiler_revision():
        limits = entry.limits
    else:
        key = parts.source.key(parts.fingerprint)
        parts, limits = KeyParts.of(key, index.vocabulary, parts.title), limits or entry.limits
        index, compile_ns = compiler(parts.source, index.vocabulary, limits)
    parts = parts._replace(title=parts.title or title)
    masks = engine_of(index).work_ahead(_WORK)
    return pack_entry(parts, index.to_bytes(), compile_ns, limits, masks, is_warmed=True)
