"""From a chat template to a description: render it with marked values, compare, and check the result."""

from tokendex.structures.chat.learn.search import learn
from tokendex.structures.chat.learn.sources import source_of

__all__ = ["learn", "source_of"]
