"""A source and a `Vocabulary` to an `Index` and its `Matcher`; and the index's stored form."""

import sys

from tokendex._core import Matcher as Matcher
from tokendex._core import fill_bitmasks as fill_bitmasks
from tokendex._core import fill_without_budget as fill_without_budget
from tokendex.index.compile import compile_grammar_index as compile_grammar_index
from tokendex.index.compile import compile_index as compile_index
from tokendex.index.compile import compile_json_index as compile_json_index
from tokendex.index.compile import compile_source as compile_source
from tokendex.index.compile import compile_structure_index as compile_structure_index
from tokendex.index.compile import warn_of_mistakes as warn_of_mistakes
from tokendex.index.drafter import LEAST_CHANCE as LEAST_CHANCE
from tokendex.index.drafter import Context as Context
from tokendex.index.drafter import Draft as Draft
from tokendex.index.drafter import Drafter as Drafter
from tokendex.index.drafter import draft_batch as draft_batch
from tokendex.index.index import ENDLESS as ENDLESS
from tokendex.index.index import Index as Index
from tokendex.index.index import checked_budget as checked_budget
from tokendex.index.index import engine_of as engine_of
from tokendex.index.index import likely_mistakes as likely_mistakes
from tokendex.index.index import load_index as load_index
from tokendex.index.index import matcher_at as matcher_at
from tokendex.index.index import most_bytes as most_bytes
from tokendex.index.index import state_count as state_count
from tokendex.index.index import tokens_in as tokens_in
from tokendex.index.index import too_few_tokens as too_few_tokens
from tokendex.index.index import under_limits as under_limits
from tokendex.index.parts import Part as Part
from tokendex.index.parts import PartCache as PartCache
from tokendex.index.source import COMPILER_REVISION as COMPILER_REVISION
from tokendex.index.source import Key as Key
from tokendex.index.source import RegexLike as RegexLike
from tokendex.index.source import Source as Source
from tokendex.index.source import compiler_revision as compiler_revision
from tokendex.index.source import grammar_source as grammar_source
from tokendex.index.source import regex_source as regex_source
from tokendex.index.source import schema_source as schema_source
from tokendex.index.source import structure_source as structure_source

if sys.byteorder != "little":  # Masks and files are read as they lie in memory.
    raise ImportError("tokendex needs a little-endian machine.")
