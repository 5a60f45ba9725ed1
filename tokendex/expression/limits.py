"""The module that a pickled `Limits` of 0.2 names."""

from tokendex.frontends.expression import Limits as Limits
