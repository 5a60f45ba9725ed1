"""Pickles of 0.1 name this module."""

from tokendex.cache.memoize.calls import UnstableArgumentError as UnstableArgumentError
