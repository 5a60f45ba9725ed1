"""Compile with no cache."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Unpack

from tokendex.frontends.expression import Limits
from tokendex.index.build import build
from tokendex.index.index import Index, under_limits
from tokendex.index.mistakes import warn_of_mistakes
from tokendex.index.parts import PartCache
from tokendex.index.source import (
    RegexLike,
    Source,
    grammar_source,
    regex_source,
    schema_source,
    structure_source,
)
from tokendex.tokenizers import TokenIds, TokenizerLike, Vocabulary

if TYPE_CHECKING:
    from tokendex.frontends.grammar import Syntax
    from tokendex.frontends.schema import SchemaOptions


def compile_index(
    regex: RegexLike,
    tokenizer: TokenizerLike,
    *,
    eos_token_ids: TokenIds | None = None,
    limits: Limits | None = None,
) -> Index:
    """The index of the texts for which `re.fullmatch(regex, text)` holds."""
    return _compile_and_warn(regex_source(regex), Vocabulary.from_tokenizer(tokenizer, eos_token_ids), limits)


def compile_json_index(
    schema: Any,
    tokenizer: TokenizerLike,
    *,
    eos_token_ids: TokenIds | None = None,
    limits: Limits | None = None,
    **options: Unpack[SchemaOptions],
) -> Index:
    """An index of JSON texts that are valid under the schema: a dict, a boolean, JSON text or a type."""
    source = schema_source(schema, **options)
    return _compile_and_warn(source, Vocabulary.from_tokenizer(tokenizer, eos_token_ids), limits)


def compile_grammar_index(
    grammar: str,
    tokenizer: TokenizerLike,
    syntax: Syntax = "gbnf",
    *,
    eos_token_ids: TokenIds | None = None,
    limits: Limits | None = None,
) -> Index:
    """The index of the texts of a context-free grammar, written in GBNF or in Lark."""
    source = grammar_source(grammar, syntax)
    return _compile_and_warn(source, Vocabulary.from_tokenizer(tokenizer, eos_token_ids), limits)


def compile_structure_index(
    structure: Any,
    tokenizer: TokenizerLike,
    *,
    eos_token_ids: TokenIds | None = None,
    limits: Limits | None = None,
    **options: Unpack[SchemaOptions],
) -> Index:
    """The index of a structural tag, as a dict or JSON text. The options are for each schema in it."""
    source = structure_source(structure, **options)
    return _compile_and_warn(source, Vocabulary.from_tokenizer(tokenizer, eos_token_ids), limits)


def _compile_and_warn(source: Source, vocabulary: Vocabulary, limits: Limits | None) -> Index:
    index = compile_source(source, vocabulary, limits)
    warn_of_mistakes(source, index)
    return under_limits(index, limits)


def compile_source(
    source: Source, vocabulary: Vocabulary, limits: Limits | None = None, parts: PartCache | None = None
) -> Index:
    """Its steps have the default limit, so that a cache can give it to any caller."""
    return Index(build(source, vocabulary, limits, parts), vocabulary)
