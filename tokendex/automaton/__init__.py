"""Regex to expression to byte automaton. This package knows no tokens."""

from tokendex.automaton.limits import Limits

__all__ = ["Limits"]
