"""From a schema's canonical text to an expression."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tokendex.errors import LimitError, SchemaError
from tokendex.frontends.expression import NOTHING, Builder, Expr
from tokendex.frontends.schema.emit import Writer
from tokendex.frontends.schema.logic import Formula, Formulas, Kind, Notes, Origins, place_name
from tokendex.frontends.schema.options import DEFAULTS, changed_options
from tokendex.frontends.schema.read import Location, Reader, Resolver
from tokendex.frontends.schema.values import CONTAINERS

MakeWriter = Callable[[Builder, Formulas, Notes, Mapping[str, Any]], Writer]


def translate(
    builder: Builder, text: str, options: Mapping[str, object], make_writer: MakeWriter = Writer
) -> tuple[Expr, tuple[str, ...]]:
    try:
        return _translate(builder, text, {**DEFAULTS, **changed_options(options)}, make_writer)
    except RecursionError:
        raise SchemaError(
            "The schema at # nests its constants, or its 'allOf', 'anyOf', 'oneOf' and 'not', "
            "hundreds deep. Flatten it."
        ) from None


def _translate(
    builder: Builder, text: str, settings: Mapping[str, Any], make_writer: MakeWriter
) -> tuple[Expr, tuple[str, ...]]:
    documents: Mapping[str, str] = settings["documents"]
    try:
        builder.spend(sum(map(len, (text, *documents.values()))) // 64)
    except LimitError as error:
        raise _too_costly(error, "#") from None
    resolver = Resolver(text, documents, settings["ignore"])
    origins = Origins(resolver.formulas)
    formulas, notes = Formulas(builder.spend), Notes(origins)
    try:
        writer = make_writer(builder, formulas, notes, settings)
    except LimitError as error:
        raise _too_costly(error, "#") from None
    reader = Reader(resolver, formulas, notes, settings, writer.patterns.contradict)
    try:
        root, found = writer.write(reader.read()), tuple(notes.texts())
        if root != NOTHING:
            return root, found
        culprit, types = _culprit(resolver, formulas, lambda part: writer.write(part) == NOTHING)
    except LimitError as error:
        raise _too_costly(error, _costly_part(origins, formulas.interrupted) or reader.pointer) from None
    remedy = "Loosen it"
    if types & CONTAINERS and not settings["additional_properties"]:
        remedy += ", or pass additional_properties=True if it needs keys that it does not list"
    narrowings = f" Its notes may say why: {' '.join(found)}" if found else ""
    raise SchemaError(
        f"Nothing satisfies the schema: no value is left after {culprit}. {remedy}.{narrowings}"
    )


def _too_costly(error: LimitError, pointer: str) -> LimitError:
    return LimitError(str(error).replace("The pattern", f"The schema at {pointer}", 1))


def _costly_part(origins: Origins, interrupted: list[Formula]) -> str | None:
    """The pointer of the innermost pattern or subschema that was being written."""
    for formula in interrupted:
        for part in formula.operands(Kind.ALL):
            atom = part.args[0] if part.kind == Kind.NOT else part
            if atom.kind == Kind.PATTERN and atom.places:
                return atom.places[0][1]
        if pointer := origins.pointer([formula]):
            return pointer
    return None


def _culprit(resolver: Resolver, formulas: Formulas, is_empty: Callable[[Formula], bool]) -> tuple[str, int]:
    """The innermost keyword that, with those before it, leaves no value; and its schema's types."""
    location, seen = resolver.root, set[Location]()
    while True:
        seen.add(location)
        keywords, parts = list(location.parts), list(location.parts.values())
        if not parts:
            return f"the schema false at {location.pointer}", 0
        keyword = next(
            word for count, word in enumerate(keywords, 1) if is_empty(formulas.all(parts[:count]))
        )
        required = [atom.args[0] for atom in formulas.all(parts).operands(Kind.ALL) if atom.kind == Kind.HAS]
        listed = location.keywords.get("properties", ())
        inner = [location.child("properties", key) for key in required if key in listed]
        for word in ["$ref", "allOf", *["items"] * bool(location.keywords.get("minItems"))]:
            inner += resolver.subschemas(location, word) if word in keywords else []
        empty = (child for child in inner if child not in seen and child.formula and is_empty(child.formula))
        if (deeper := next(empty, None)) is None:
            return place_name((keyword, location.pointer)), formulas.all(parts).types
        location = deeper
