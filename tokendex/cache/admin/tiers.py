"""What our other packages need of an `IndexCache`. As members, these would be promises to its users."""

from __future__ import annotations

from tokendex.cache.index_cache import IndexCache
from tokendex.cache.settings import Settings

# `get_source_index(cache, source, tokenizer, eos_token_ids=None, limits=None)` is `get_index` for any source.
# A wrapper would add a call to every hit.
get_source_index = IndexCache._get


class Tiers:
    """A cache opened for a command, which looks at each tier by itself."""

    def __init__(self, settings: Settings) -> None:
        cache = IndexCache._with_settings(settings)
        self.settings = settings
        self.disk = cache._disk
        self.pieces = cache._pieces
        self.shared = cache._shared
        self.look_up = cache._look_up
        self.from_disk = cache._read_disk
        self.from_shared = cache._fetch
