"""From whatever a user passes as a schema to the two texts that key its index. Nothing is translated here."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from weakref import WeakKeyDictionary, ref

from tokendex.errors import SchemaError
from tokendex.regex import may_use_tables
from tokendex.schema.annotations import refers_to_annotations, without_annotations
from tokendex.schema.options import changed_options

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_described_types: WeakKeyDictionary[type, tuple[ref[object], str]] = WeakKeyDictionary()
_UNICODE_PROPERTY_OR_FLAG = re.compile(r"\\[pP]|\(\?[a-zA-Z]*[iu]")


class _Numeral(bytes):
    """A number with more digits than a float keeps."""


def describe_schema(schema: object, options: Mapping[str, object]) -> tuple[str, str]:
    """The canonical text of a schema, and that of its options. Together they decide the index."""
    changed = changed_options(options) if options else {}
    text, documents = _describe(schema), changed.get("documents", {})
    texts = {uri: _describe_document(uri, each) for uri, each in documents.items()}
    if refers_to_annotations(text) or any(map(refers_to_annotations, texts.values())):
        text = _describe(schema, keep_annotations=True)
        texts = {uri: _describe_document(uri, each, keep_annotations=True) for uri, each in documents.items()}
    if texts:
        changed["documents"] = texts  # As text, a number keeps all its digits.
    return text, _encode(changed) if changed else "{}"


def may_use_unicode(text: str, options: str) -> bool:
    """A cautious scan: False means that the index is the same under every version of Unicode."""
    return may_use_tables(options) or any(map(_UNICODE_PROPERTY_OR_FLAG.search, (text, options)))


def _describe(schema: object, *, keep_annotations: bool = False) -> str:
    try:
        if isinstance(schema, str | bytes | bytearray):
            schema = _read(schema)
        elif not isinstance(schema, dict | bool | Mapping):
            return _describe_type(schema)
        return _write(schema if keep_annotations else without_annotations(schema))
    except RecursionError:
        raise SchemaError(
            "The schema holds itself, or nests too deeply. Write that part as a '$ref'."
        ) from None


def _describe_document(uri: str, schema: object, *, keep_annotations: bool = False) -> str:
    try:
        return _describe(schema, keep_annotations=keep_annotations)
    except SchemaError as error:
        raise SchemaError(f"In the document {uri!r}: {error}") from None


def _read(text: str | bytes | bytearray) -> object:
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text, parse_float=_number)
    except json.JSONDecodeError as error:
        raise SchemaError(
            f"The schema is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}. "
            "Pass the schema's own text, not the name of its file."
        ) from None
    except (ValueError, ArithmeticError) as error:
        raise SchemaError(f"The schema cannot be read as JSON: {error}. Mend its text.") from None


def _number(text: str) -> float | _Numeral:
    number = float(text)
    if repr(number) == text:
        return number
    from decimal import Decimal

    return number if Decimal(repr(number)) == Decimal(text) else _Numeral(text.encode())


def _write(value: object) -> str:
    try:
        return _encode(value)
    except (TypeError, ValueError):
        return _write_slowly(value)


def _write_slowly(value: object) -> str:
    from decimal import Decimal

    if isinstance(value, Mapping):
        keys = [key if isinstance(key, str) else _write_slowly(key) for key in value]
        members = zip(map(_encode, keys), map(_write_slowly, value.values()), strict=True)
        return "{" + ",".join(map(":".join, members)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_write_slowly, value)) + "]"
    if isinstance(value, Decimal):
        return "NaN" if value.is_nan() else str(value)
    try:
        return value.decode() if isinstance(value, _Numeral) else _encode(value)
    except (TypeError, ValueError) as error:
        raise SchemaError(f"The schema holds what JSON cannot: {error}. Write it as a JSON value.") from None


def _build_of(model: type) -> object:
    """What `model_rebuild` replaces and a weak reference can hold. The core schema takes none."""
    return vars(model).get("__signature__", model)


def _describe_type(annotation: object) -> str:
    if annotation is None or isinstance(annotation, int | float | list | tuple | PathLike):
        raise SchemaError(
            f"A schema is a dict, a boolean, JSON text or a type that Pydantic takes, not {annotation!r:.80}."
        )
    # Only classes are remembered: `int | str` equals `str | int`, and `Literal[1]` holds no weak reference.
    if isinstance(annotation, type):
        with suppress(KeyError, TypeError):
            built, text = _described_types[annotation]
            if built() is _build_of(annotation):
                return text
    try:
        from tokendex.schema.pydantic import tight_schema
    except ImportError as error:
        raise SchemaError(
            f"A type as a schema needs Pydantic 2.12 or newer ({error}). Run: pip install -U pydantic"
        ) from None
    schema = tight_schema(annotation)
    if refers_to_annotations(text := _describe(schema)):
        text = _describe(schema, keep_annotations=True)
    if isinstance(annotation, type):
        with suppress(TypeError):
            _described_types[annotation] = ref(_build_of(annotation)), text
    return text
