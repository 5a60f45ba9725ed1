"""The phases of a compile, in order."""

from __future__ import annotations

import json
import re

from tokendex.automaton.automaton import INITIAL
from tokendex.automaton.determinize import determinize
from tokendex.automaton.expression import Expr, Expressions
from tokendex.automaton.fsm import parse_fsm
from tokendex.automaton.limits import REGEX_WORK, SCHEMA_WORK, Budget, Limits
from tokendex.automaton.regex import parse_regex
from tokendex.errors import FormatError, LimitError, PatternError, SchemaError
from tokendex.index.classify import build_masks
from tokendex.index.distances import live_states
from tokendex.index.machine import Machine
from tokendex.index.source import Source
from tokendex.index.tables import Tables
from tokendex.tokenizers import Vocabulary


def build_tables(source: Source, vocabulary: Vocabulary, limits: Limits | None) -> Tables:
    try:
        return _build(source, vocabulary, limits)
    except LimitError as error:
        hint = ""
        if source.kind == "regex" and re.search(r"\\[wWbB]", source.text):
            hint = (
                r" A Unicode \w, \W or \b takes 300 states at each place; start with (?a) if ASCII will do."
            )
        message = f"{error}{hint}"
    raise LimitError(message)  # Outside the handler, so that no traceback keeps the compile's memory.


def _build(source: Source, vocabulary: Vocabulary, limits: Limits | None) -> Tables:
    is_schema = source.kind == "schema"
    budget = Budget(limits, SCHEMA_WORK if is_schema else REGEX_WORK)
    expressions = Expressions(budget)
    root, notes = _translate(expressions, source)
    determinized = determinize(expressions, root)
    if determinized is None:
        if is_schema:
            raise SchemaError(
                "Nothing satisfies the schema at #. Loosen the keywords that contradict each other."
            )
        raise PatternError(
            "The regex matches no text. Look for an empty class, or an assertion that never holds."
        )
    automaton, accepting = determinized
    del expressions

    machine = Machine(automaton, budget)
    live = live_states(machine, vocabulary._text.trie, accepting)
    if not live[INITIAL]:
        raise (SchemaError if is_schema else PatternError)(
            f"This vocabulary's tokens cannot spell any match of the {'schema' if is_schema else 'regex'}. "
            "Use characters that the tokenizer has, or a tokenizer with byte tokens."
        )
    masks, mask_of = build_masks(machine, vocabulary._text, live)
    return Tables(
        automaton.byte_class.tobytes(),
        machine.classes,
        automaton.slots.tobytes(),
        automaton.shapes.data,
        machine.first_edge[:-1].data,
        automaton.targets.data,
        (mask_of * 2 + accepting).data,
        masks,
        notes,
    )


def _translate(expressions: Expressions, source: Source) -> tuple[Expr, tuple[str, ...]]:
    options = {} if source.options == "{}" else json.loads(source.options)
    leading_space = options.pop("leading_space", False)
    notes: tuple[str, ...] = ()
    if source.kind == "schema":
        from tokendex.schema import translate_schema

        root, notes = translate_schema(expressions, source.text, options)
    elif source.kind in ("regex", "fsm") and not options:
        root = (parse_regex if source.kind == "regex" else parse_fsm)(expressions, source.text)
    else:
        raise FormatError(f"This tokendex cannot compile a {source.kind} with {source.options}. Upgrade it.")
    if leading_space:
        root = expressions.concat(expressions.optional(expressions.literal(" ")), expressions.scope(root))
    return root, notes
