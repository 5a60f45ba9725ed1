"""From a turn's text to its thought, content and calls, by a description."""

from tokendex.structures.chat.parse.parser import TurnParser

__all__ = ["TurnParser"]
