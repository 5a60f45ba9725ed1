"""Pickles of release 0.2 name this module."""

from tokendex.migrations.processors import Trail

__all__ = ["Trail"]
