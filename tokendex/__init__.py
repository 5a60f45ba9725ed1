"""Compile a regex, a JSON Schema, a grammar or tools into a token-level index, cache it, and generate."""

from importlib import import_module
from typing import TYPE_CHECKING

from tokendex.cache import (
    IndexCache,
    aget_grammar_index,
    aget_index,
    aget_json_index,
    aget_structure_index,
    default_cache,
    get_grammar_index,
    get_index,
    get_json_index,
    get_structure_index,
)
from tokendex.errors import (
    CutError,
    GrammarError,
    LimitError,
    PatternError,
    SchemaError,
    TokendexError,
    TokenizerError,
)
from tokendex.frontends.expression import Limits
from tokendex.index import (
    Drafter,
    Index,
    Matcher,
    compile_grammar_index,
    compile_index,
    compile_json_index,
    compile_structure_index,
    fill_bitmasks,
)
from tokendex.tokenizers import Vocabulary

__all__ = [
    "Answer",
    "CutError",
    "Drafter",
    "Generator",
    "GrammarError",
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
    "aget_grammar_index",
    "aget_index",
    "aget_json_index",
    "aget_structure_index",
    "compile_grammar_index",
    "compile_index",
    "compile_json_index",
    "compile_structure_index",
    "default_cache",
    "fill_bitmasks",
    "get_grammar_index",
    "get_index",
    "get_json_index",
    "get_structure_index",
]

if TYPE_CHECKING:
    from tokendex import structures as structures
    from tokendex.generation.generator import Answer, Generator
else:

    def __getattr__(name: str) -> object:
        """An index of a regex or a schema needs nothing of these, so they load on first use."""
        if name in ("Answer", "Generator"):
            return getattr(import_module("tokendex.generation.generator"), name)
        if name != "structures":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module("tokendex.structures")
