"""Pickles of 0.2 name this package."""
