"""What `tokendex warm` adds to an entry: the pieces of nearly every mask, where a miss stores a few."""

from __future__ import annotations

from tokendex.cache import keys
from tokendex.cache.entry import WARM_WORK, KeyParts, pack_entry, read_entry
from tokendex.cache.index_cache import Compiler
from tokendex.frontends.expression import Limits
from tokendex.index import Index, engine_of


def warmed_entry(
    name: str, data: bytes, index: Index, title: str, limits: Limits | None, compiler: Compiler
) -> bytes | None:
    """The index's entry under its present key, or None if `data`, its entry under `name`, is that already."""
    entry = read_entry(name, data)
    if entry.is_warmed:
        return None
    parts, compile_ns = entry.parts, entry.compile_ns
    if parts.compiler == keys.compiler():
        limits = entry.limits
    else:
        parts, limits = KeyParts.of(parts.source, index.vocabulary, parts.title), limits or entry.limits
        index, compile_ns = compiler(parts.source, index.vocabulary, limits)
    parts = parts._replace(title=parts.title or title)
    pieces = engine_of(index).work_ahead(WARM_WORK)
    return pack_entry(parts, index.to_bytes(), compile_ns, limits, pieces, is_warmed=True)
