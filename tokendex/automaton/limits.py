"""The module that a version 1 pickle of `Limits` names."""

from tokendex.frontends.expression import Limits

__all__ = ["Limits"]
