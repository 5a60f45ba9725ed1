"""Pickles of 0.2 name this module."""

from tokendex.migrations.pickles import Limits as Limits
