"""Keep compiled indexes in memory, on disk and in a shared store, and memoise users' own functions."""

from tokendex.cache.decorator import cache
from tokendex.cache.index_cache import IndexCache, default_cache, get_index, get_json_index

__all__ = ["IndexCache", "cache", "default_cache", "get_index", "get_json_index"]
