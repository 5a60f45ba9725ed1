"""Automaton and vocabulary to `Index`, and the index's stored form."""

import sys

from tokendex.index.compile import compile_index, compile_json_index, compile_source
from tokendex.index.index import Index
from tokendex.index.source import COMPILER_REVISION, RegexLike, Source, regex_source, schema_source

if sys.byteorder != "little":  # Masks and files are read as they lie in memory.
    raise ImportError("tokendex needs a little-endian machine.")

__all__ = [
    "COMPILER_REVISION",
    "Index",
    "RegexLike",
    "Source",
    "compile_index",
    "compile_json_index",
    "compile_source",
    "regex_source",
    "schema_source",
]
