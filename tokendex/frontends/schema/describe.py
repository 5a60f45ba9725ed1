"""From whatever a user passes as a schema to the two texts that key its index. Nothing is translated here."""

from __future__ import annotations

import json
import marshal
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

from tokendex.errors import SchemaError, excerpt, reworded
from tokendex.frontends.schema.annotations import (
    refers_to_annotations,
    text_without_annotations,
    without_annotations,
)
from tokendex.frontends.schema.options import changed_options
from tokendex.frontends.schema.size import check_size

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_MOST_MEMO_BYTES, _BYTES_OF_AN_ENTRY = 8 << 20, 200


class _Numeral(bytes):
    """A number with more digits than a float keeps."""


class _Bare(NamedTuple):
    """A schema without its annotations."""

    text: str
    refers_to_annotations: bool


class _Memo(dict[str | bytes, _Bare]):
    """By a schema's content. Dropping annotations reads all of it, which a memory hit should not pay for."""

    size = 0

    def add(self, content: str | bytes, bare: _Bare) -> None:
        size = len(content) + len(bare.text) + _BYTES_OF_AN_ENTRY
        if size <= _MOST_MEMO_BYTES:
            if self.size + size > _MOST_MEMO_BYTES:
                self.size = 0
                self.clear()
            self.size += size
            self[content] = bare


_bare_values = _Memo()
_bare_types: WeakKeyDictionary[type, tuple[ref[object], _Bare]] = WeakKeyDictionary()


def describe_schema(schema: object, options: Mapping[str, object]) -> tuple[str, str]:
    """The canonical text of a schema, and that of its options. Together they decide the index."""
    changed = changed_options(options) if options else {}
    try:
        if documents := changed.get("documents"):
            check_size((schema, documents), "schema with its documents")
        text, keeps_annotations = _remembered(schema)
        if documents:
            bare = {uri: _bare_document(uri, each) for uri, each in documents.items()}
            keeps_annotations |= any(each.refers_to_annotations for each in bare.values())
            changed["documents"] = {  # As text, a number keeps all its digits.
                uri: _write(_value(documents[uri])) if keeps_annotations else bare[uri].text for uri in bare
            }
        if keeps_annotations:
            text = _write(_value(schema))
    except RecursionError:
        raise SchemaError(
            "The schema holds itself, or nests too deeply", remedy="Write that part as a '$ref'"
        ) from None
    return text, _encode(changed) if changed else "{}"


def _bare_document(uri: str, schema: object) -> _Bare:
    try:
        return _remembered(schema)
    except SchemaError as error:
        raise reworded(error, outer=f"the document {uri!r}") from None


def _remembered(schema: object) -> _Bare:
    if type(schema) is str:
        content: str | bytes = schema
    elif type(schema) is dict:
        try:
            content = marshal.dumps(schema)  # Five times as fast as JSON. It is only ever compared.
        except ValueError:
            return _bare(schema)
    else:
        # Only classes: `int | str` equals `str | int`, and `Literal[1]` holds no weak reference.
        return _remembered_type(schema) if isinstance(schema, type) else _bare(schema)
    if (bare := _bare_values.get(content)) is None:
        _bare_values.add(content, bare := _bare(schema))
    return bare


def _remembered_type(model: type) -> _Bare:
    with suppress(KeyError, TypeError):
        built, bare = _bare_types[model]
        if built() is _build_of(model):
            return bare
    bare = _bare(model)
    with suppress(TypeError):
        _bare_types[model] = ref(_build_of(model)), bare
    return bare


def _bare(schema: object) -> _Bare:
    check_size(schema, "schema")
    text = text_without_annotations(schema) if isinstance(schema, str) else None
    text = text or _write(without_annotations(_value(schema)))
    return _Bare(text, refers_to_annotations(text))


def _value(schema: object) -> object:
    if isinstance(schema, str | bytes | bytearray):
        return read_json(schema, "schema")
    return schema if isinstance(schema, dict | bool | Mapping) else _schema_of_type(schema)


def read_json(text: str | bytes | bytearray, noun: str) -> object:
    """Its numbers keep all their digits. The noun says what it is, for an error."""
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text, parse_float=_number)
    except json.JSONDecodeError as error:
        raise SchemaError(
            f"The {noun} is not JSON: {error.msg}, at line {error.lineno}, column {error.colno}",
            remedy=f"Pass the {noun}'s own text, not the name of its file",
        ) from None
    except (ValueError, ArithmeticError) as error:
        raise SchemaError(f"The {noun} cannot be read as JSON: {error}", remedy="Mend its text") from None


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


def _write_slowly(value: object, pointer: str = "#") -> str:
    from decimal import Decimal

    if isinstance(value, Mapping):
        keys = [key if isinstance(key, str) else _write_slowly(key, pointer) for key in value]
        pointers = [f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}" for key in keys]
        members = zip(map(_encode, keys), map(_write_slowly, value.values(), pointers), strict=True)
        return "{" + ",".join(map(":".join, members)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(_write_slowly(item, f"{pointer}/{n}") for n, item in enumerate(value)) + "]"
    if isinstance(value, Decimal):
        return "NaN" if value.is_nan() else str(value)
    try:
        return value.decode() if isinstance(value, _Numeral) else _encode(value)
    except (TypeError, ValueError) as error:
        raise SchemaError(
            f"is one that JSON cannot hold: {error}",
            subject="The value",
            place=pointer,
            remedy="Write it as a JSON value",
        ) from None


def _build_of(model: type) -> object:
    """What `model_rebuild` replaces and a weak reference can hold. The core schema takes none."""
    return vars(model).get("__signature__", model)


def _schema_of_type(annotation: object) -> object:
    if annotation is None or isinstance(annotation, int | float | list | tuple | PathLike):
        raise SchemaError(
            "A schema is a dict, a boolean, JSON text or a type that Pydantic takes, "
            f"not {excerpt(annotation)}."
        )
    try:
        from tokendex.frontends.schema.pydantic import tight_schema
    except ImportError as error:
        raise SchemaError(
            f"A type as a schema needs Pydantic 2.12 or newer ({error})",
            remedy="Run: pip install -U pydantic",
        ) from None
    return tight_schema(annotation)
