"""Pickles of 0.1 name this package."""
