"""From tools, response formats and choices to structures, as plain dicts. Nothing is compiled here."""

from tokendex.structures.builders.answers import choice, response_format
from tokendex.structures.builders.calls import tool_calls
from tokendex.structures.builders.tools import read_tools as read_tools

__all__ = ["choice", "response_format", "tool_calls"]
