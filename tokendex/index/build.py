"""The phases of a compile, in order."""

from __future__ import annotations

import json
from typing import NamedTuple

from tokendex.errors import FormatError, GrammarError, LimitError, PatternError, SchemaError, TokendexError
from tokendex.frontends.expression import REGEX_WORK, SCHEMA_WORK, Builder, Expr, Limits, SpecialTokens
from tokendex.index.collector import collector_paused
from tokendex.index.format import Compiled
from tokendex.index.parts import Linker, PartCache, cannot_spell
from tokendex.index.source import Source
from tokendex.tokenizers import Vocabulary, token_text


class _Kind(NamedTuple):
    noun: str
    work: int
    error: type[TokendexError]
    no_match: str


_REGEX = _Kind(
    "pattern",
    REGEX_WORK,
    PatternError,
    "The regex matches no text. Look for an empty class, or an assertion that never holds.",
)
_KINDS = {
    "schema": _Kind(
        "schema at #",
        SCHEMA_WORK,
        SchemaError,
        "Nothing satisfies the schema at #. Loosen the keywords that contradict each other.",
    ),
    "grammar": _Kind(
        "grammar",
        SCHEMA_WORK,
        GrammarError,
        "The grammar has no text. Give its start rule a way to end.",
    ),
    "structure": _Kind(
        "structure at #",
        SCHEMA_WORK,
        SchemaError,
        "The structure at # has no text. Look for a part that matches nothing.",
    ),
}


def build(source: Source, vocabulary: Vocabulary, limits: Limits | None, parts: PartCache | None) -> Compiled:
    kind = _KINDS.get(source.kind, _REGEX)
    try:
        with collector_paused():
            return _build(source, kind, vocabulary, limits, parts)
    except LimitError as error:
        message = str(error).replace("The pattern", f"The {kind.noun}")
    raise LimitError(message)  # Outside the handler, so that no traceback keeps the compile's memory.


def _build(
    source: Source, kind: _Kind, vocabulary: Vocabulary, limits: Limits | None, parts: PartCache | None
) -> Compiled:
    builder = Builder(limits, kind.work)
    root, notes = _translate(builder, source, vocabulary, limits, parts)
    try:
        core = builder.finish(root, token_text(vocabulary).library, vocabulary.eos_token_ids)
    except ValueError as error:  # An EOS that only some repeats may end with.
        raise kind.error(f"The {kind.noun} cannot be enforced. {error}") from None
    if core is None and not builder.can_finish(root):
        raise kind.error(kind.no_match)
    if core is None:
        noun = "regex" if kind is _REGEX else source.kind
        eos = " An EOS can stand only at the end." if source.kind in ("grammar", "structure") else ""
        raise kind.error(cannot_spell(noun) + eos)
    return Compiled(core, notes)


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
        raise FormatError(f"This tokendex cannot compile a {source.kind} with {source.options}. Upgrade it.")
    if leading_space:
        root = builder.concat(builder.optional(builder.literal(" ")), builder.scope(root))
    return root, notes
