"""A source and a `Vocabulary` to an `Index` and its `Matcher`; and the index's stored form."""

import sys

from tokendex._core import Matcher, fill_bitmasks, fill_without_budget
from tokendex.index.characters import Characters, describe_characters
from tokendex.index.compile import (
    compile_grammar_index,
    compile_index,
    compile_json_index,
    compile_source,
    compile_structure_index,
    warn_of_mistakes,
)
from tokendex.index.index import (
    ENDLESS,
    FINISHED,
    Index,
    checked_budget,
    engine_of,
    likely_mistakes,
    load_index,
    matcher_at,
    most_bytes,
    state_count,
    tokens_in,
    too_few_tokens,
    under_limits,
)
from tokendex.index.parts import Part, PartCache
from tokendex.index.source import (
    COMPILER_REVISION,
    Key,
    RegexLike,
    Source,
    compiler_revision,
    grammar_source,
    regex_source,
    schema_source,
    structure_source,
)

if sys.byteorder != "little":  # Masks and files are read as they lie in memory.
    raise ImportError("tokendex needs a little-endian machine.")

__all__ = [
    "COMPILER_REVISION",
    "ENDLESS",
    "FINISHED",
    "Characters",
    "Index",
    "Key",
    "Matcher",
    "Part",
    "PartCache",
    "RegexLike",
    "Source",
    "checked_budget",
    "compile_grammar_index",
    "compile_index",
    "compile_json_index",
    "compile_source",
    "compile_structure_index",
    "compiler_revision",
    "describe_characters",
    "engine_of",
    "fill_bitmasks",
    "fill_without_budget",
    "grammar_source",
    "likely_mistakes",
    "load_index",
    "matcher_at",
    "most_bytes",
    "regex_source",
    "schema_source",
    "state_count",
    "structure_source",
    "tokens_in",
    "too_few_tokens",
    "under_limits",
    "warn_of_mistakes",
]
