"""Structures for a whole turn: tool calls, response formats and choices, as XGrammar's structural tags.

Only the names in `__all__` are public.
"""

from tokendex.structures.answers import choice, response_format
from tokendex.structures.calls import tool_calls
from tokendex.structures.tools import read_tools as read_tools

__all__ = ["choice", "response_format", "tool_calls"]
