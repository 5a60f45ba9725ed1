"""Pickles of 0.1 name this module."""

from tokendex.cache.memoize.decorator import cache as cache
