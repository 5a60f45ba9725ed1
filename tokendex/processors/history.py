"""Pickles of releases 0.1 and 0.2 name this module."""

from tokendex.migrations.processors import History, _Memory, _Thread

__all__ = ["History", "_Memory", "_Thread"]
