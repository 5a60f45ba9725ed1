"""Compile a regex or a JSON Schema into a token-level index, cache it, and constrain generation."""

from tokendex.automaton import Limits
from tokendex.cache import IndexCache, default_cache, get_index, get_json_index
from tokendex.errors import LimitError, PatternError, SchemaError, TokendexError, TokenizerError
from tokendex.index import Index, compile_index, compile_json_index
from tokendex.tokenizers import Vocabulary

__all__ = [
    "Index",
    "IndexCache",
    "LimitError",
    "Limits",
    "PatternError",
    "SchemaError",
    "TokendexError",
    "TokenizerError",
    "Vocabulary",
    "compile_index",
    "compile_json_index",
    "default_cache",
    "get_index",
    "get_json_index",
]
