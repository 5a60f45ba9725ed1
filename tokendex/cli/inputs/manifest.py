"""The TOML manifest that `warm`, `check` and `show` read."""

from __future__ import annotations

import difflib
import glob
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokendex.cli.inputs.files import SYNTAXES, InputError, is_glob, locate, read_text
from tokendex.cli.inputs.plan import PatternSpec, Plan, TokenizerSpec
from tokendex.cli.output import shortened

# The keys of each table, and what their values may be.
_TEXT, _SWITCH, _NUMBER = "a string", "true or false", "an integer"
_TEXTS, _IDS, _LIST, _TABLE = "a list of strings", "an integer or a list of integers", "a list", "a table"
_FILES = 'a table of files by their URIs, such as { "urn:place" = "place.json" }'
_SYNTAX = " or ".join(f'"{syntax}"' for syntax in SYNTAXES)
_TOKENIZER = {"name": _TEXT, "revision": _TEXT, "eos_token_ids": _IDS}
_SCHEMA_OPTIONS = {
    "whitespace": _TEXT,
    "key_order": _TEXT,
    "additional_properties": _SWITCH,
    "max_depth": _NUMBER,
    "max_length": _NUMBER,
    "max_items": _NUMBER,
    "max_digits": _NUMBER,
    "ignore": _TEXTS,
    "nullable": _SWITCH,
    "documents": _FILES,
}
_KINDS = {
    "regex": {"pattern": _TEXT, "leading_space": _SWITCH},
    "schema": {"source": _TEXT, "leading_space": _SWITCH, **_SCHEMA_OPTIONS},
    "grammar": {"source": _TEXT, "syntax": _SYNTAX},
    "structure": {"source": _TEXT, **_SCHEMA_OPTIONS},
}
_TOP = {"tokenizers": _LIST, **dict.fromkeys(_KINDS, _TABLE)}


def read_manifest(path: str) -> Plan:
    text = read_text(path)
    try:
        # Where the folder is a link, `..` in the manifest means the parent of what it links to.
        return _plan(tomllib.loads(text), os.path.realpath(os.path.dirname(path)))
    except tomllib.TOMLDecodeError as error:
        problem = str(error).replace("at end of document", f"at line {len(text.splitlines())}, the last")
        hint = " Put a regex in single quotes, which keep its backslashes." * ("\\" in problem)
        raise InputError(f"{path} is not TOML: {problem}.{hint}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None


def _plan(manifest: dict[str, Any], folder: str) -> Plan:
    _check(manifest, _TOP, "the manifest")
    tokenizers = [
        _tokenizer(_entry(value, _TOKENIZER, f"tokenizer {place}"), folder)
        for place, value in enumerate(manifest.get("tokenizers", []), 1)
    ]
    patterns = []
    for kind, keys in _KINDS.items():
        for title, value in manifest.get(kind, {}).items():
            if title == "tokenizers" and isinstance(value, list):
                raise ValueError(f"'tokenizers' stands under [{kind}]. Move it to the top of the file.")
            options = _entry(value, keys, f"{kind}.{title}")
            patterns += _matches(PatternSpec(kind, options.pop(next(iter(keys))), options, title, folder))
    return Plan(tokenizers, patterns)


def _matches(pattern: PatternSpec) -> list[PatternSpec]:
    """An entry for each file that a glob matches. One that matches none is left to fail as it loads."""
    name, folder = os.path.expanduser(pattern.text), pattern.folder
    if pattern.kind == "regex" or not is_glob(name) or "\0" in name or os.path.exists(locate(name, folder)):
        return [pattern]
    fixed = next(place for place, part in enumerate(Path(name).parts) if is_glob(part))
    return [
        pattern._replace(text=file, title="/".join([pattern.title, *Path(file).parts[fixed:]]))
        for file in sorted(set(glob.glob(name, root_dir=folder, recursive=True)))
        if not os.path.isdir(os.path.join(folder, file))
    ] or [pattern]


def pattern_named(name: str | None, patterns: list[PatternSpec], path: str) -> PatternSpec:
    """By its title, or as `table.title`. The only one needs no name."""
    titled = [each for each in patterns if name in (None, each.title)]
    found = titled or [each for each in patterns if name == f"{each.kind}.{each.title}"]
    if len(found) == 1:
        return found[0]
    if name and found:
        choices = " or ".join(f"{each.kind}.{each.title}" for each in found)
        raise InputError(f"{path} has {name!r} in several tables. Name {choices}.")
    titles = [each.title for each in patterns]
    close = difflib.get_close_matches(name or "", titles, 1)
    remedy = f"Did you mean {close[0]!r}?" if close else f"Its names are {shortened(', '.join(titles), 300)}."
    raise InputError(
        f"{path} has no entry {name!r}. {remedy}" if name else f"Name an entry of {path}. {remedy}"
    )


def _tokenizer(entry: dict[str, Any], folder: str) -> TokenizerSpec:
    shown = name = entry["name"]
    path = locate(name, folder)
    if name.startswith((".", "~")) or (name and os.path.exists(path)):
        name = path
    return TokenizerSpec(shown, name, entry.get("revision"), entry.get("eos_token_ids"))


def _entry(value: Any, keys: Mapping[str, str], place: str) -> dict[str, Any]:
    """An entry is a table, or a string that stands for the table's first key."""
    main_key = next(iter(keys))
    if isinstance(value, str):
        return {main_key: value}
    if not isinstance(value, dict):
        raise ValueError(f"{place} must be a string or a table, not {value!r:.60}.")
    if main_key not in _check(value, keys, place):
        raise ValueError(f"{place} needs the key {main_key!r}.")
    return value


def _check(table: dict[str, Any], keys: Mapping[str, str], place: str) -> dict[str, Any]:
    for key, value in table.items():
        if key not in keys:
            close = difflib.get_close_matches(key.lower(), keys, 1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"The keys are {', '.join(keys)}."
            raise ValueError(f"{place} has the unknown key {key!r}. {remedy}")
        if not _is(value, keys[key]):
            raise ValueError(f"{key!r} in {place} must be {keys[key]}, not {value!r:.60}.")
    return table


def _is(value: Any, expected: str) -> bool:
    if isinstance(value, list) and expected in (_TEXTS, _IDS):
        return all(_is(item, _TEXT if expected == _TEXTS else _NUMBER) for item in value)
    if isinstance(value, dict) and expected == _FILES:
        return all(_is(item, _TEXT) for item in value.values())
    if expected == _SYNTAX:
        return value in SYNTAXES
    kinds = {_TEXT: str, _SWITCH: bool, _NUMBER: int, _IDS: int, _LIST: list, _TABLE: dict}
    return type(value) is kinds.get(expected)
