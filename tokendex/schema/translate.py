"""From a schema's canonical text to an expression."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal

from tokendex.automaton.expression import NOTHING, Expr, Expressions
from tokendex.errors import SchemaError
from tokendex.schema.allowance import TooLarge, allowances
from tokendex.schema.context import Context
from tokendex.schema.document import Document, Location
from tokendex.schema.formula import Formula, Formulas
from tokendex.schema.logic import Logic
from tokendex.schema.numbers import Numbers
from tokendex.schema.options import DEFAULTS, changed_options
from tokendex.schema.reader import Reader
from tokendex.schema.report import Notes
from tokendex.schema.strings import Strings
from tokendex.schema.syntax import Syntax
from tokendex.schema.texts import Texts
from tokendex.schema.values import CONTAINERS
from tokendex.schema.writer import Writer


def translate(
    expressions: Expressions, text: str, options: Mapping[str, object]
) -> tuple[Expr, tuple[str, ...]]:
    try:
        return _translate(expressions, text, options)
    except RecursionError:
        raise SchemaError(
            "The schema nests its constants, or its 'allOf', 'anyOf', 'oneOf' and 'not', "
            "hundreds deep. Flatten it."
        ) from None


def _translate(
    expressions: Expressions, text: str, options: Mapping[str, object]
) -> tuple[Expr, tuple[str, ...]]:
    settings = {**DEFAULTS, **changed_options(options)}
    expressions.budget.spend(len(text) // 64)
    document = Document(json.loads(text, parse_float=Decimal, parse_constant=Decimal), settings["ignore"])
    formulas, notes = Formulas(expressions.budget), Notes()
    formula = Reader(document, formulas, notes).read(document.root)

    syntax = Syntax(expressions, settings["whitespace"])
    numbers = Numbers(syntax, formulas, notes, settings["max_digits"])
    texts = Texts(syntax, formulas, notes, settings["max_digits"])
    logic = Logic(formulas, texts.matches)
    for allowance in allowances(settings):
        strings = Strings(syntax, formulas, texts, allowance)
        writer = Writer(
            Context(formulas, logic, syntax, strings, allowance, settings["additional_properties"]), numbers
        )
        with suppress(TooLarge):
            root = writer.write(formula)
            if not allowance.amounts.counts_every_level or writer.keeps_containers(formula):
                break
    found = (*notes.texts(), *allowance.notes.texts())
    if root == NOTHING:
        allowance.most_states = None
        culprit, types = _culprit(document, formulas, lambda part: writer.write(part) == NOTHING)
        remedy = "Loosen it"
        if types & CONTAINERS and not settings["additional_properties"]:
            remedy += ", or pass additional_properties=True if it needs keys that it does not list"
        narrowings = f" It was narrowed first: {' '.join(found)}" if found else ""
        raise SchemaError(
            f"Nothing satisfies the schema: no value is left after {culprit}. {remedy}.{narrowings}"
        )
    return root, found


def _culprit(document: Document, formulas: Formulas, is_empty: Callable[[Formula], bool]) -> tuple[str, int]:
    """The innermost keyword that, with those before it, leaves no value; and its schema's types."""
    location, seen = document.root, set[Location]()
    while True:
        seen.add(location)
        keywords, parts = list(location.parts), list(location.parts.values())
        if not parts:
            return f"the schema false at {location.pointer}", 0
        keyword = next(
            word for count, word in enumerate(keywords, 1) if is_empty(formulas.all(parts[:count]))
        )
        required = location.keywords.get("required", ())
        inner = [
            document.child(location, "properties", key)
            for key in required
            if key in location.keywords.get("properties", ())
        ]
        for word in ["$ref", "allOf", *["items"] * bool(location.keywords.get("minItems"))]:
            inner += document.subschemas(location, word) if word in keywords else []
        empty = (child for child in inner if child not in seen and child.formula and is_empty(child.formula))
        if (deeper := next(empty, None)) is None:
            return f"'{keyword}' at {location.pointer}", formulas.all(parts).types
        location = deeper
