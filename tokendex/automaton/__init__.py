"""Where version 1 kept `Limits`. Its pickles name this package."""

from tokendex.automaton.limits import Limits

__all__ = ["Limits"]
