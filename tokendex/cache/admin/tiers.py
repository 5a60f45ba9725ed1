"""What the commands need of an `IndexCache`. As members, these would be promises to its users."""

from __future__ import annotations

from tokendex.cache.index_cache import IndexCache
from tokendex.cache.settings import Settings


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
