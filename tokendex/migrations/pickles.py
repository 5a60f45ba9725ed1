"""What released pickles name in a module that has since moved. Each such module forwards to here."""

from tokendex.cache.memoize.calls import UnstableArgumentError
from tokendex.cache.memoize.decorator import cache
from tokendex.frontends.expression import Limits

__all__ = ["Limits", "UnstableArgumentError", "cache"]
