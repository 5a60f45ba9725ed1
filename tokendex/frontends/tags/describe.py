"""From whatever a user passes as a structure to the two texts that key its index.

Each schema in it becomes a string, its own canonical text, which is also the key of its compiled part. What
is malformed stays so, for the translator to name.
"""

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from tokendex.errors import SchemaError, excerpt, within
from tokendex.frontends.schema import (
    Described,
    Memo,
    check_size,
    compact_json,
    describe_schema,
    reached_documents,
    read_json,
)
from tokendex.frontends.tags.fields import NO_TAG, structure_error

_HOLD_SCHEMAS = frozenset({"json_schema", "schema"})
_HOLD_FORMATS = frozenset({"format", "content", "elements", "tags", "rules", "structures"})
_structures = Memo()


def describe_structure(structure: object, options: Mapping[str, object]) -> tuple[str, str]:
    return _structures.of(structure, _describe).text, describe_schema(True, options)[1] if options else "{}"


def structure_documents(
    text: str, path: str, files: Mapping[str, str], ignored: Collection[str], read: Callable[[str], str]
) -> dict[str, str]:
    """`reached_documents` for a structure's file."""
    read, schemas = functools.cache(read), dict[str, str]()
    documents = reached_documents("{}", path, files, ignored, read)
    _describe(text, schemas)
    for pointer, schema in schemas.items():
        try:
            documents |= reached_documents(schema, path, files, ignored, read)
        except SchemaError as error:
            raise within(pointer, error) from None
    return documents


def _describe(structure: Any, schemas: dict[str, str] | None = None) -> Described:
    """`schemas` gets the canonical text of each schema, by its pointer."""
    try:
        check_size(structure, "structure")
        if isinstance(structure, str | bytes | bytearray):
            structure = read_json(structure, "structure")
        elif hasattr(structure, "model_dump") and not isinstance(structure, type):  # XGrammar's own classes.
            structure = structure.model_dump(by_alias=True)
        if not isinstance(structure, Mapping):
            raise SchemaError(
                f"A structure is a dict or JSON text of one, not {excerpt(structure)}", **NO_TAG
            )
        return Described(compact_json(_with_schemas_as_text(structure, "#", schemas)))
    except RecursionError:
        raise structure_error("#", "holds itself, or nests too deeply", remedy="Flatten it") from None
    except (TypeError, ValueError) as error:
        raise structure_error("#", f"holds what JSON cannot: {error}", remedy="Write JSON values") from None


def _with_schemas_as_text(value: Any, pointer: str, schemas: dict[str, str] | None) -> Any:
    if type(value) is not dict:
        if isinstance(value, list | tuple):
            return [
                _with_schemas_as_text(item, f"{pointer}/{place}", schemas) for place, item in enumerate(value)
            ]
        if not isinstance(value, Mapping):
            return value
    described = dict(value)
    for field, argument in value.items():
        if field in _HOLD_FORMATS:
            described[field] = _with_schemas_as_text(argument, f"{pointer}/{field}", schemas)
        elif field in _HOLD_SCHEMAS:
            try:
                described[field] = describe_schema(argument, {}, is_measured=True)[0]
            except SchemaError as error:
                raise within(f"{pointer}/{field}", error) from None
            if schemas is not None:
                schemas[f"{pointer}/{field}"] = described[field]
    return described
