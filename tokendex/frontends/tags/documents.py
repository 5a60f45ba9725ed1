"""The documents that a structure's schemas reach by relative references, for a caller with them in files."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping

from tokendex.errors import SchemaError, within
from tokendex.frontends.schema import reached_documents
from tokendex.frontends.tags.describe import schemas_of


def structure_documents(
    text: str, path: str, files: Mapping[str, str], ignored: Collection[str], read: Callable[[str], str]
) -> dict[str, str]:
    """`reached_documents` for a structure's file."""
    read = functools.cache(read)
    documents = reached_documents("{}", path, files, ignored, read)
    for pointer, schema in schemas_of(text).items():
        try:
            documents |= reached_documents(schema, path, files, ignored, read)
        except SchemaError as error:
            raise within(pointer, error) from None
    return documents
