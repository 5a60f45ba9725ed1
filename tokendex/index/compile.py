"""A compile: a source is translated to an expression, which the core makes an index of."""

from __future__ import annotations

import json
import sys
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from tokendex.errors import (
    FormatError,
    GrammarError,
    LimitError,
    PatternError,
    SchemaError,
    TokendexError,
    UsageError,
    about,
    parts_of,
)
from tokendex.frontends.expression import REGEX_WORK, SCHEMA_WORK, Builder, Expr, Limits, SpecialTokens
from tokendex.index.index import Index, likely_mistakes, under_limits
from tokendex.index.parts import CANNOT_SPELL, USE_OTHER_TOKENS, Linker, PartCache
from tokendex.index.source import (
    RegexLike,
    Source,
    grammar_source,
    regex_source,
    schema_source,
    structure_source,
)
from tokendex.tokenizers import TokenIds, TokenizerLike, Vocabulary, token_table

if TYPE_CHECKING:
    from tokendex.frontends.grammar import Syntax
    from tokendex.frontends.schema import SchemaOptions

_MOST_WARNED = 10_000
_warned: dict[int, object] = {}  # By the hash of the source.


class _Kind(NamedTuple):
    noun: str
    place: str
    work: int
    error: type[TokendexError]
    no_match: str
    remedy: str


_REGEX = _Kind(
    "pattern",
    "",
    REGEX_WORK,
    PatternError,
    "The regex matches no text",
    "Look for an empty class, or an assertion that never holds",
)
_KINDS = {
    "schema": _Kind(
        "schema",
        "#",
        SCHEMA_WORK,
        SchemaError,
        "Nothing satisfies the schema at #",
        "Loosen the keywords that contradict each other",
    ),
    "grammar": _Kind(
        "grammar",
        "",
        SCHEMA_WORK,
        GrammarError,
        "The grammar has no text",
        "Give its start rule a way to end",
    ),
    "structure": _Kind(
        "structure",
        "#",
        SCHEMA_WORK,
        SchemaError,
        "The structure at # has no text",
        "Look for a part that matches nothing",
    ),
}


def compile_index(
    regex: RegexLike,
    tokenizer: TokenizerLike,
    *,
    eos_token_ids: TokenIds | None = None,
    limits: Limits | None = None,
) -> Index:
    """The index of the texts for which `re.fullmatch(regex, text)` holds."""
    return _compile_afresh(regex_source(regex), tokenizer, eos_token_ids, limits)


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
    return _compile_afresh(source, tokenizer, eos_token_ids, limits)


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
    return _compile_afresh(source, tokenizer, eos_token_ids, limits)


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
    return _compile_afresh(source, tokenizer, eos_token_ids, limits)


def _compile_afresh(
    source: Source, tokenizer: TokenizerLike, eos_token_ids: TokenIds | None, limits: Limits | None
) -> Index:
    index = compile_source(source, Vocabulary.from_tokenizer(tokenizer, eos_token_ids), limits)
    warn_of_mistakes(source, likely_mistakes(index))
    return under_limits(index, limits)


def compile_source(
    source: Source, vocabulary: Vocabulary, limits: Limits | None = None, parts: PartCache | None = None
) -> Index:
    """Its steps have the default limit, so that a cache can give it to any caller."""
    kind = _KINDS.get(source.kind, _REGEX)
    try:
        return _build(source, kind, vocabulary, limits, parts)
    except LimitError as error:
        refusal = about(error, subject=f"The {kind.noun}", place=kind.place)
    raise refusal  # Outside the handler, so that no traceback keeps the compile's memory.


def _build(
    source: Source, kind: _Kind, vocabulary: Vocabulary, limits: Limits | None, parts: PartCache | None
) -> Index:
    builder = Builder(limits, kind.work)
    root, notes = _translate(builder, source, vocabulary, limits, parts)
    try:
        core = builder.finish(root, token_table(vocabulary).mask_cache, vocabulary.eos_token_ids)
    except UsageError as error:  # An EOS that only some repeats may end with.
        raise kind.error(f"The {kind.noun} cannot be enforced", **parts_of(error)) from None
    if core is None and not builder.can_finish(root):
        raise kind.error(kind.no_match, place=kind.place, remedy=kind.remedy)
    if core is None:
        noun = "regex" if kind is _REGEX else source.kind
        eos = ". An EOS can stand only at the end" if source.kind in ("grammar", "structure") else ""
        raise kind.error(f"{CANNOT_SPELL} {noun}", remedy=USE_OTHER_TOKENS + eos)
    return Index(core, vocabulary, notes)


def _translate(
    builder: Builder, source: Source, vocabulary: Vocabulary, limits: Limits | None, parts: PartCache | None
) -> tuple[Expr, tuple[str, ...]]:
    options = {} if source.options == "{}" else json.loads(source.options)
    leading_space = options.pop("leading_space", False)
    notes: tuple[str, ...] = ()
    if source.kind == "schema":
        from tokendex.frontends.schema import translate_schema

        root, notes = translate_schema(builder, source.text, options)
    elif source.kind == "structure":
        from tokendex.frontends.tags import translate_structure

        link = Linker(builder, vocabulary, limits, parts).link
        root, notes = translate_structure(builder, source.text, options, SpecialTokens.of(vocabulary), link)
    elif source.kind == "grammar":
        from tokendex.frontends.grammar import translate_grammar

        root, notes = translate_grammar(
            builder, source.text, options["syntax"], SpecialTokens.of(vocabulary), {}
        )
    elif source.kind in ("regex", "fsm") and not options:
        from tokendex.frontends.regex import parse_fsm, parse_regex

        root = (parse_regex if source.kind == "regex" else parse_fsm)(builder, source.text)
    else:
        raise FormatError(
            f"This tokendex cannot compile a {source.kind} with {source.options}", remedy="Upgrade it"
        )
    if leading_space:
        root = builder.concat(builder.optional(builder.literal(" ")), builder.scope(root))
    return root, notes


def warn_of_mistakes(source: Source, mistakes: list[str]) -> None:
    """A schema's author may never read the notes. It warns once in a process, at the line that called us."""
    if len(_warned) >= _MOST_WARNED:
        _warned.clear()
    mine = object()
    if not mistakes or _warned.setdefault(hash(source), mine) is not mine:
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tokendex."):
        frame, level = frame.f_back, level + 1
    for mistake in mistakes:
        warnings.warn(mistake, stacklevel=level)
