"""Read what users hand us: text files as any editor saves them, grammars, structures and schemas."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_origin

from tokendex.cache import reason
from tokendex.errors import TokendexError
from tokendex.frontends.expression import MAX_LENGTH, too_long

SYNTAXES = ("gbnf", "lark")


class InputError(TokendexError):
    """A file or an argument of a command cannot be used."""


def read_text(path: str) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and with any line ends."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_LENGTH + 1)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and is_glob(path):
            raise InputError(f"No file matches {path}. Correct it. Only a manifest takes globs.") from None
        raise InputError(f"Cannot read {path}: {reason(error)}.") from None
    if len(data) > MAX_LENGTH:
        raise InputError(str(too_long(f"file {path}")))
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        problem = f"this is not {error.encoding.upper()}"
        raise InputError(f"{path}, line {line}: {problem}. Save it as UTF-8.") from None
    return re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))


def is_glob(name: str) -> bool:
    return not set(name).isdisjoint("*?[")


def locate(path: str, folder: str) -> str:
    if "\0" in path:
        raise InputError(f"{path!r} is no path, because it holds a NUL character.")
    return str(Path(folder, os.path.expanduser(path)))


def load_schema(name: str, folder: str) -> Any:
    """A file's JSON text, or the type that `module:Model` names. Both are looked for from `folder`."""
    path = locate(name, folder)
    if re.fullmatch(r"[\w.]+:[^\W\d][\w.]*", name) and not os.path.exists(path):
        return _import_model(name, folder)
    return _read_json(path)


def load_structure(name: str, folder: str, options: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """A file's JSON text and its documents: those that the options name, and those that its schemas reach."""
    from tokendex.frontends.tags import structure_documents

    text = _read_json(path := locate(name, folder))
    files = _document_files(folder, options)
    return text, structure_documents(text, path, files, options.get("ignore", ()), _read_json)


def load_grammar(name: str, folder: str, syntax: str | None) -> tuple[str, str]:
    """A file's text and its syntax, which by default is the ending of its name."""
    path = locate(name, folder)
    text, syntax = read_text(path), syntax or Path(path).suffix.removeprefix(".").lower()
    if syntax not in SYNTAXES:
        raise InputError(
            f"The name of {path} ends in neither .gbnf nor .lark. Say which it is, with --syntax or with "
            "'syntax' in a manifest. XGrammar's EBNF is gbnf."
        )
    return text, syntax


def schema_documents(schema: object, name: str, folder: str, options: Mapping[str, Any]) -> dict[str, str]:
    """The files that the options name and, for a schema in a file, those that its references reach."""
    from tokendex.frontends.schema import reached_documents

    files = _document_files(folder, options)
    if not isinstance(schema, str):
        return {uri: _read_json(file) for uri, file in files.items()}
    return reached_documents(schema, locate(name, folder), files, options.get("ignore", ()), _read_json)


def _document_files(folder: str, options: Mapping[str, Any]) -> dict[str, str]:
    return {uri: locate(file, folder) for uri, file in options.get("documents", {}).items()}


def _read_json(path: str) -> str:
    """A file's text, if that is JSON."""
    text = read_text(path)
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{place}: this is not JSON. {error.msg.removesuffix(' at')}.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    return text


def _import_model(name: str, folder: str) -> Any:
    import contextlib
    import pkgutil

    if (folder := os.path.abspath(folder)) not in sys.path:
        sys.path.insert(0, folder)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # What a module prints must not spoil --json.
            model = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {name}: {type(error).__name__}: {reason(error)}.") from None
    # Any dict would pass for a schema, and be stored and printed. It may hold settings with passwords.
    if not _is_type(model):
        raise InputError(
            f"{name} is an object of type {type(model).__name__}, and not a Pydantic model or another type. "
            "Name a type, or save the schema as a JSON file and name that."
        )
    return model


def _is_type(value: object) -> bool:
    """A class, an annotation such as `list[Order]`, or what stands for one."""
    stand_ins = "NewType", "TypeAliasType", "TypeAdapter"
    return isinstance(value, type) or get_origin(value) is not None or type(value).__name__ in stand_ins
