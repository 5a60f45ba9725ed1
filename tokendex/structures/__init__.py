"""Structures for a whole turn: tool calls, response formats and choices, as XGrammar's structural tags."""
