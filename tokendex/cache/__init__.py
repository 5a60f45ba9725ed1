"""Keep compiled indexes in memory, on disk and in a shared store, and memoise users' own functions."""

from tokendex.cache.decorator import cache

# These two are for our other packages. Users import them from `tokendex`.
from tokendex.cache.index_cache import IndexCache as IndexCache
from tokendex.cache.index_cache import default_cache as default_cache

__all__ = ["cache"]
