"""Automaton and vocabulary to `Index`, and the index's stored form."""

from tokendex.index.compile import compile_index, compile_json_index, compile_source
from tokendex.index.format import embedded_checksum
from tokendex.index.index import Index
from tokendex.index.source import COMPILER_REVISION, RegexLike, Source, regex_source, schema_source

__all__ = [
    "COMPILER_REVISION",
    "Index",
    "RegexLike",
    "Source",
    "compile_index",
    "compile_json_index",
    "compile_source",
    "embedded_checksum",
    "regex_source",
    "schema_source",
]
