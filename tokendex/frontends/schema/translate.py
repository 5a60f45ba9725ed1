"""From a schema's canonical text to an expression."""

from collections.abc import Callable, Mapping
from typing import Any

from tokendex.errors import LimitError, SchemaError, about
from tokendex.frontends.expression import NOTHING, Builder, Expr
from tokendex.frontends.schema.emit import Writer
from tokendex.frontends.schema.logic import (
    Formula,
    Formulas,
    Kind,
    Notes,
    Origins,
    schema_error,
    subject_name,
)
from tokendex.frontends.schema.options import DEFAULTS, changed_options
from tokendex.frontends.schema.read import Location, Reader, Resolver
from tokendex.frontends.schema.values import CONTAINERS

MakeWriter = Callable[[Builder, Formulas, Notes, Mapping[str, Any]], Writer]


def translate(
    builder: Builder,
    text: str,
    options: Mapping[str, object],
    make_writer: MakeWriter = Writer,
    *,
    is_part: bool = False,
) -> tuple[Expr, tuple[str, ...]]:
    try:
        settings = {**DEFAULTS, **changed_options(options)} if options else DEFAULTS
        return _translate(builder, text, settings, make_writer, is_part)
    except LimitError as error:
        raise about(error, subject="The schema", place="#") from None
    except RecursionError:
        cause = "nests its constants, or its 'allOf', 'anyOf', 'oneOf' and 'not', hundreds deep"
        raise schema_error(("", "#"), cause, remedy="Flatten it") from None


def _translate(
    builder: Builder, text: str, settings: Mapping[str, Any], make_writer: MakeWriter, is_part: bool
) -> tuple[Expr, tuple[str, ...]]:
    documents: Mapping[str, str] = settings["documents"]
    builder.spend(sum(map(len, documents.values()), len(text)) // 64)
    resolver = Resolver(text, documents, settings["ignore"])
    origins = Origins(resolver.formulas)
    formulas, notes = Formulas(builder.spend), Notes(origins)
    writer = make_writer(builder, formulas, notes, settings)
    reader = Reader(resolver, formulas, notes, settings, writer.patterns.contradict)
    try:
        if (root := writer.write(reader.read())) != NOTHING:
            return root, notes.texts(as_templates=is_part)
        why, why_for_client = _why(notes.texts()), _why(notes.texts(with_options=False))
        culprit, pointer, types = _culprit(resolver, formulas, lambda part: writer.write(part) == NOTHING)
    except LimitError as error:
        pointer = _costly_part(origins, formulas.interrupted + notes.writing[::-1]) or reader.pointer
        raise about(error, subject="The schema", place=pointer) from None
    finally:
        resolver.close()
    is_closed = types & CONTAINERS and not settings["additional_properties"]
    opening = ", or {} if it needs keys that it does not list" if is_closed else ""
    raise SchemaError(
        subject=f"Nothing satisfies the schema: no value is left after {culprit}",
        place=pointer,
        remedy="Loosen it" + opening.format("pass additional_properties=True") + why,
        client_remedy="Loosen it" + opening.format('write "additionalProperties": true') + why_for_client,
    )


def _why(notes: tuple[str, ...]) -> str:
    return f". Its notes may say why: {' '.join(notes)[:-1]}" if notes else ""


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


def _culprit(
    resolver: Resolver, formulas: Formulas, is_empty: Callable[[Formula], bool]
) -> tuple[str, str, int]:
    """The innermost keyword that, with those before it, leaves no value; its pointer; its types."""
    location, seen = resolver.root, set[Location]()
    while True:
        seen.add(location)
        keywords, parts = list(location.parts), list(location.parts.values())
        if not parts:
            return "the schema false", location.pointer, 0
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
            return subject_name(keyword), location.pointer, formulas.all(parts).types
        location = deeper
