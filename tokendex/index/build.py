"""The phases of a compile, in order."""

from __future__ import annotations

import json

from tokendex.errors import FormatError, LimitError, PatternError, SchemaError, TokendexError
from tokendex.expression import REGEX_WORK, SCHEMA_WORK, Builder, Expr, Limits
from tokendex.index.collector import collector_paused
from tokendex.index.format import Compiled
from tokendex.index.source import Source
from tokendex.tokenizers import Vocabulary, token_text


def build(source: Source, vocabulary: Vocabulary, limits: Limits | None) -> Compiled:
    try:
        with collector_paused():
            return _build(source, vocabulary, limits)
    except LimitError as error:
        message = (
            str(error).replace("The pattern", "The schema at #") if source.kind == "schema" else str(error)
        )
    raise LimitError(message)  # Outside the handler, so that no traceback keeps the compile's memory.


def _build(source: Source, vocabulary: Vocabulary, limits: Limits | None) -> Compiled:
    is_schema = source.kind == "schema"
    builder = Builder(limits, SCHEMA_WORK if is_schema else REGEX_WORK)
    root, notes = _translate(builder, source)
    core = builder.finish(root, token_text(vocabulary).library, vocabulary.eos_token_ids)
    if core is None:
        raise _unspellable(is_schema) if builder.can_finish(root) else _no_match(is_schema)
    return Compiled(core, notes)


def _translate(builder: Builder, source: Source) -> tuple[Expr, tuple[str, ...]]:
    options = {} if source.options == "{}" else json.loads(source.options)
    leading_space = options.pop("leading_space", False)
    notes: tuple[str, ...] = ()
    if source.kind == "schema":
        from tokendex.schema import translate_schema

        root, notes = translate_schema(builder, source.text, options)
    elif source.kind in ("regex", "fsm") and not options:
        from tokendex.regex import parse_fsm, parse_regex

        root = (parse_regex if source.kind == "regex" else parse_fsm)(builder, source.text)
    else:
        raise FormatError(f"This tokendex cannot compile a {source.kind} with {source.options}. Upgrade it.")
    if leading_space:
        root = builder.concat(builder.optional(builder.literal(" ")), builder.scope(root))
    return root, notes


def _no_match(is_schema: bool) -> TokendexError:
    if is_schema:
        return SchemaError(
            "Nothing satisfies the schema at #. Loosen the keywords that contradict each other."
        )
    return PatternError(
        "The regex matches no text. Look for an empty class, or an assertion that never holds."
    )


def _unspellable(is_schema: bool) -> TokendexError:
    return (SchemaError if is_schema else PatternError)(
        f"This vocabulary's tokens cannot spell any match of the {'schema' if is_schema else 'regex'}. "
        "Use characters that the tokenizer has, or a tokenizer with byte tokens."
    )
