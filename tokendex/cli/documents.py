"""The files that a schema file refers to, as the option `documents`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from tokendex.cli.inputs import locate, read_json
from tokendex.schema import document_name, reached_documents


def load_documents(schema: object, path: str, options: Mapping[str, Any], folder: str) -> dict[str, str]:
    """Those that the options name, and each file that a relative `$ref` reaches from the schema or from them."""
    files = {uri: locate(file, folder) for uri, file in options.get("documents", {}).items()}
    given = {uri: read_json(file) for uri, file in files.items()}
    if not isinstance(schema, str):  # A type lies in no folder.
        return given
    paths = {"": path} | {document_name(uri.removesuffix("#")): file for uri, file in files.items()}

    def load(name: str, referrer: str, relative: str) -> str | None:
        paths[name] = os.path.join(os.path.dirname(paths[referrer]), relative)
        return read_json(paths[name]) if os.path.isfile(paths[name]) else None

    return reached_documents(schema, given, options.get("ignore", ()), load)
