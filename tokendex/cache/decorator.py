"""Pickles of 0.1 name this module."""

from tokendex.migrations.pickles import cache as cache
