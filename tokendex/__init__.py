"""Compile a regex or a JSON Schema into a token-level index, cache it, and constrain generation."""

from tokendex.cache import IndexCache, default_cache, get_index, get_json_index
from tokendex.errors import LimitError, PatternError, SchemaError, TokendexError, TokenizerError
from tokendex.expression import Limits
from tokendex.index import Index, Matcher, compile_index, compile_json_index, fill_bitmasks
from tokendex.tokenizers import Vocabulary

__all__ = [
    "Index",
    "IndexCache",
    "LimitError",
    "Limits",
    "Matcher",
    "PatternError",
    "SchemaError",
    "TokendexError",
    "TokenizerError",
    "Vocabulary",
    "compile_index",
    "compile_json_index",
    "default_cache",
    "fill_bitmasks",
    "get_index",
    "get_json_index",
]
