"""Each schema of a structure is compiled by itself and then linked in, so that a cache can keep it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tokendex._core import Program
from tokendex.errors import SchemaError
from tokendex.frontends.expression import SCHEMA_WORK, Builder, Expr, Limits, SpecialTokens
from tokendex.index.source import Source
from tokendex.tokenizers import Vocabulary, token_table

CANNOT_SPELL = "This vocabulary's tokens cannot spell any match of the"
USE_OTHER_TOKENS = "Use characters that the tokenizer has, or a tokenizer with byte tokens"


class Part(NamedTuple):
    program: Program
    notes: tuple[str, ...]
    work: int  # Each structure is charged it, so that a refusal does not depend on what a cache holds.


# It gives the part of a source on a vocabulary, and calls the function if it has none.
PartCache = Callable[[Source, Vocabulary, Callable[[], Part]], Part]


class Linker:
    def __init__(
        self, builder: Builder, vocabulary: Vocabulary, limits: Limits | None, cache: PartCache | None
    ) -> None:
        self._builder, self._vocabulary, self._limits, self._cache = builder, vocabulary, limits, cache
        self._linked: dict[Source, tuple[Expr, tuple[str, ...]]] = {}

    def link(self, text: str, options: Mapping[str, Any]) -> tuple[Expr, tuple[str, ...]]:
        source = Source("schema", text, json.dumps(options, sort_keys=True) if options else "{}")
        if source not in self._linked:

            def compile_this() -> Part:
                return compile_part(source, self._vocabulary, self._limits, self._builder.work_done)

            part = self._cache(source, self._vocabulary, compile_this) if self._cache else compile_this()
            self._builder.spend(part.work)
            self._linked[source] = self._builder.link(part.program), part.notes
        return self._linked[source]


def compile_part(source: Source, vocabulary: Vocabulary, limits: Limits | None, spent: int) -> Part:
    """It gets only the work that its structure has left, since the two hold their memory together."""
    from tokendex.frontends.schema import translate_arguments

    builder, options = Builder(limits, SCHEMA_WORK), json.loads(source.options)
    builder.spend(spent)
    style, excludes = options.pop("style", "json"), options.pop("excludes", ())
    root, notes = translate_arguments(
        builder, source.text, options, style, excludes, SpecialTokens.of(vocabulary)
    )
    if (program := builder.part(root, token_table(vocabulary).mask_cache)) is None:
        raise SchemaError(subject=f"{CANNOT_SPELL} schema", place="#", remedy=USE_OTHER_TOKENS)
    return Part(program, notes, builder.work_done - spent)
