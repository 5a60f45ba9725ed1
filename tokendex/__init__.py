"""Compile a regex or a JSON Schema into a token-level index, cache it, and constrain generation."""

from tokendex.errors import LimitError, PatternError, SchemaError, TokendexError, TokenizerError
from tokendex.tokenizers import Vocabulary

__all__ = [
    "LimitError",
    "PatternError",
    "SchemaError",
    "TokendexError",
    "TokenizerError",
    "Vocabulary",
]
