"""A JSONL file of prompts. A bad row fails alone."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from tokendex.cache import reason
from tokendex.cli.inputs.files import InputError


class PromptRow(NamedTuple):
    number: int  # From 1. A blank line is no row.
    prompt: Any
    fields: dict[str, Any]  # What its answer repeats: the `id`, if it has one.
    error: str | None = None


def read_prompts(path: str) -> list[PromptRow]:
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}.") from None
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text. Save it as UTF-8.") from None
    # Not `splitlines`, which also splits at characters that a JSON string may hold.
    lines = [line.lstrip("\ufeff").strip() for line in text.replace("\r", "\n").split("\n")]
    rows = [_row(number, line) for number, line in enumerate(filter(None, lines), 1)]
    if not rows:
        raise InputError(f"{path} has no rows.")
    if len(rows) > 1 and rows[0].error and _is_json(text):
        raise InputError(f"{path} is one JSON value over several lines. Write one prompt on each line.")
    return rows


def _row(number: int, line: str) -> PromptRow:
    try:
        line.encode()
        value = json.loads(line, parse_constant=str)
    except UnicodeEncodeError:
        return PromptRow(number, None, {}, "This is not UTF-8. Save the file as UTF-8.")
    except (ValueError, RecursionError) as error:
        where = f": {error.msg}, at column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        return PromptRow(number, None, {}, f'This is not JSON{where}. Write a row as {{"prompt": "..."}}.')
    if not isinstance(value, dict):
        return PromptRow(number, value, {})
    fields = {"id": value["id"]} if "id" in value else {}
    prompts = [value[name] for name in ("prompt", "messages") if value.get(name) is not None]
    if len(prompts) != 1:
        return PromptRow(number, None, fields, 'A row needs either a "prompt" or "messages".')
    return PromptRow(number, prompts[0], fields)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
