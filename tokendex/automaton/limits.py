"""Pickles of 0.1 name this module."""

from tokendex.migrations.pickles import Limits as Limits
