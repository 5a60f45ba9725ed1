"""The options of a schema: their types, their defaults and their canonical form."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, TypedDict, TypeVar

from tokendex.errors import SchemaError, excerpt

T = TypeVar("T")


class SchemaOptions(TypedDict, total=False):
    """What every function that takes a schema also takes. For a `max_`, `None` sets no bound."""

    whitespace: str | None
    key_order: Literal["required", "schema", "any"]
    additional_properties: bool
    max_depth: int | None
    max_length: int | None
    max_items: int | None
    max_digits: int | None
    ignore: Collection[str]
    nullable: bool | None
    documents: Mapping[str, Any] | None


KEY_ORDERS = ("required", "schema", "any")
DEFAULTS: Mapping[str, Any] = {
    "whitespace": None,
    "key_order": "required",
    "additional_properties": False,
    "max_depth": None,
    "max_length": None,
    "max_items": None,
    "max_digits": None,
    "ignore": [],
    "nullable": None,
    "documents": {},
}


def changed_options(options: Mapping[str, object]) -> dict[str, Any]:
    """The options that differ from their defaults, checked, in the order of their names."""
    checked = {name: _checked(name, options[name]) for name in sorted(options)}
    return {name: value for name, value in checked.items() if value != DEFAULTS[name]}


def _checked(name: str, value: object) -> object:
    if name not in DEFAULTS:
        raise SchemaError(
            f"There is no schema option {name!r}", remedy=f"The options are {', '.join(DEFAULTS)}"
        )
    if name == "ignore":
        expected = 'a list of keywords, such as ["pattern"]'
        if isinstance(value, list | tuple | set | frozenset) and all(isinstance(word, str) for word in value):
            return sorted(set(value))
    elif name == "whitespace":
        expected = 'a regex as a string, such as " ?"'
        if value is None or isinstance(value, str):
            return value
    elif name == "key_order":
        expected = '"required", "schema" or "any"'
        if isinstance(value, str) and value in KEY_ORDERS:
            return str(value)
    elif name == "documents":
        expected = 'a dict of schemas by their URIs, such as {"place.json": {...}}'
        if value is None or value == {}:
            return {}
        if isinstance(value, Mapping) and all(isinstance(uri, str) for uri in value):
            return named_documents(value)
    elif name in ("additional_properties", "nullable"):
        expected = "True or False"
        if value is DEFAULTS[name] or isinstance(value, bool):
            return value
    else:
        least = int(name == "max_digits")
        expected = f"an integer from {least} up"
        if value is DEFAULTS[name] or (type(value) is int and value >= least):
            return value
    raise SchemaError(f"The schema option {name} must be {expected}, not {excerpt(value)}.")


def named_documents(documents: Mapping[str, T]) -> dict[str, T]:
    """By the one spelling of each URI, in order."""
    from tokendex.frontends.schema.uris import document_name  # It takes longer to import than a hit takes.

    uris: dict[str, str] = {}
    for uri in documents:
        whole, _, fragment = uri.partition("#")
        if fragment or not whole:
            raise SchemaError(
                f"The schema option documents has the key {uri!r}",
                remedy="Name a whole document, as a '$ref' does before its '#'",
            )
        if (other := uris.setdefault(document_name(whole), uri)) != uri:
            raise SchemaError(
                f"The schema option documents has both {other!r} and {uri!r}", remedy="Keep one of them"
            )
    return {name: documents[uris[name]] for name in sorted(uris)}
