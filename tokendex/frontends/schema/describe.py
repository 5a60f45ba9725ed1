"""From whatever a user passes as a schema to the two texts that key its index. Nothing is translated here."""

import json
import marshal
from collections.abc import Callable, Mapping
from contextlib import suppress
from os import PathLike
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

from tokendex.errors import LimitError, SchemaError, excerpt, reworded
from tokendex.frontends.expression import MAX_LENGTH, too_long
from tokendex.frontends.schema.annotations import (
    refers_to_annotations,
    text_without_annotations,
    without_annotations,
)
from tokendex.frontends.schema.options import changed_options
from tokendex.frontends.schema.size import check_size

compact_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_MOST_MEMO_BYTES, _BYTES_OF_AN_ENTRY = 8 << 20, 200


class _Numeral(bytes):
    """A number with more digits than a float keeps."""


class Described(NamedTuple):
    text: str  # It has no annotations.
    length: int = 0  # With them, where it was measured by itself.
    refers_to_annotations: bool = False


class Memo(dict[str | bytes, Described]):
    """By the content of a text or a dict. To describe one reads all of it, which a hit should not pay for."""

    size = 0

    def of(self, value: object, describe: Callable[[object], Described]) -> Described:
        if type(value) is not dict and type(value) is not str:
            return describe(value)
        try:  # Marshal is five times as fast as JSON. What it writes is only ever compared.
            content = value if type(value) is str else marshal.dumps(value)
        except ValueError:
            return describe(value)
        if (described := self.get(content)) is None:
            described = describe(value)
            if (size := len(content) + len(described.text) + _BYTES_OF_AN_ENTRY) <= _MOST_MEMO_BYTES:
                if self.size + size > _MOST_MEMO_BYTES:
                    self.size = 0
                    self.clear()
                self.size += size
                self[content] = described
        return described


_bare_values = Memo()
_bare_types: WeakKeyDictionary[type, tuple[ref[object], Described]] = WeakKeyDictionary()


def describe_schema(
    schema: object, options: Mapping[str, object], is_measured: bool = False
) -> tuple[str, str]:
    """The canonical text of a schema, and that of its options. Together they decide the index.

    `is_measured` says that a value which holds the schema has passed `check_size`.
    """
    changed = changed_options(options) if options else {}
    try:
        text, length, keeps_annotations = _remembered(schema, is_measured)
        if documents := changed.get("documents"):
            bare = {}
            for uri, document in documents.items():
                bare[uri] = _bare_document(uri, document)
                if (length := length + bare[uri].length) > MAX_LENGTH:
                    raise too_long("schema with its documents")
                keeps_annotations |= bare[uri].refers_to_annotations
            changed["documents"] = {  # As text, a number keeps all its digits.
                uri: _write(_value(documents[uri])) if keeps_annotations else bare[uri].text for uri in bare
            }
        if keeps_annotations:
            text = _write(_value(schema))
    except RecursionError:
        raise SchemaError(
            "The schema holds itself, or nests too deeply", remedy="Write that part as a '$ref'"
        ) from None
    return text, compact_json(changed) if changed else "{}"


def _bare_document(uri: str, schema: object) -> Described:
    try:
        return _remembered(schema)
    except (SchemaError, LimitError) as error:
        raise reworded(error, outer=f"the document {uri!r}") from None


def _remembered(schema: object, is_measured: bool = False) -> Described:
    if not isinstance(schema, type):  # `int | str` equals `str | int`, and takes no weak reference.
        return _bare_values.of(schema, _bare_as_measured if is_measured else _bare)
    with suppress(KeyError, TypeError):
        built, bare = _bare_types[schema]
        if built() is _build_of(schema):
            return bare
    bare = _bare(schema)
    with suppress(TypeError):
        _bare_types[schema] = ref(_build_of(schema)), bare
    return bare


def _bare(schema: object) -> Described:
    return _bare_as_measured(schema, check_size(schema, "schema"))


def _bare_as_measured(schema: object, length: int = 0) -> Described:
    text = text_without_annotations(schema) if isinstance(schema, str) else None
    text = text or _write(without_annotations(_value(schema)))
    return Described(text, length or len(text), refers_to_annotations(text))


def _value(schema: object) -> object:
    if isinstance(schema, str | bytes | bytearray):
        return read_json(schema, "schema")
    return schema if isinstance(schema, dict | bool | Mapping) else _schema_of_type(schema)


def read_json(text: str | bytes | bytearray, noun: str) -> object:
    """Its numbers keep all their digits. The noun says what it is, for an error."""
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text, parse_float=_number)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        is_begun = error.doc.lstrip().startswith(("{", "["))
        raise SchemaError(
            f"The {noun} is not JSON: {error.msg.removesuffix(' at')}, at {place}",
            place=place,
            remedy="Mend its text" if is_begun else f"Pass the {noun}'s own text, not the name of its file",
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
        return compact_json(value)
    except (TypeError, ValueError):
        return _write_slowly(value)


def _write_slowly(value: object, pointer: str = "#") -> str:
    from decimal import Decimal

    if isinstance(value, Mapping):
        keys = [key if isinstance(key, str) else _write_slowly(key, pointer) for key in value]
        pointers = [f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}" for key in keys]
        members = zip(map(compact_json, keys), map(_write_slowly, value.values(), pointers), strict=True)
        return "{" + ",".join(map(":".join, members)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(_write_slowly(item, f"{pointer}/{n}") for n, item in enumerate(value)) + "]"
    if isinstance(value, Decimal):
        return "NaN" if value.is_nan() else str(value)
    try:
        return value.decode() if isinstance(value, _Numeral) else compact_json(value)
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
