"""From a chat template to a description: render it with marked values, compare, and check the result."""

from tokendex.structures.chat.learn.search import learn, learn_only_thought
from tokendex.structures.chat.learn.sources import Source, source_of

__all__ = ["Source", "learn", "learn_only_thought", "source_of"]
