"""Structures for a whole turn: tool calls, response formats and choices, as XGrammar's structural tags.
A chat format also parses the turn.

Only the names in `__all__` are public.
"""

from tokendex.structures.answers import choice, response_format
from tokendex.structures.answers import labels_of as labels_of
from tokendex.structures.calls import tool_calls
from tokendex.structures.chat.answering import answer_turn as answer_turn
from tokendex.structures.chat.answering import frames_answers as frames_answers
from tokendex.structures.chat.answering import is_in_thought as is_in_thought
from tokendex.structures.chat.answering import thought_format as thought_format
from tokendex.structures.chat.answering import thought_tags_of as thought_tags_of
from tokendex.structures.chat.format import ChatFormat
from tokendex.structures.chat.format import thought_tags as thought_tags
from tokendex.structures.chat.turn import ToolCall, Turn
from tokendex.structures.schemas import tool_schemas
from tokendex.structures.tools import read_tools as read_tools

__all__ = ["ChatFormat", "ToolCall", "Turn", "choice", "response_format", "tool_calls", "tool_schemas"]
