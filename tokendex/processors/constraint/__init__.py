"""Pickles of releases 0.1 and 0.2 name this module."""

from tokendex.migrations.processors import Constraint, Cut

__all__ = ["Constraint", "Cut"]
