"""`tokendex list`."""

from __future__ import annotations

import time
from typing import Any

import click

from tokendex.cache import Entry, Stored
from tokendex.cli import output
from tokendex.cli.entries import describe, read_entries
from tokendex.cli.options import open_store, report_options


@click.command("list", short_help="List the entries.")
@report_options
def list_entries(cache_dir: str | None, as_json: bool) -> None:
    """List the entries with their pattern and tokenizer, most recently used first."""
    entries = read_entries(open_store(cache_dir))
    if as_json:
        output.say_json({"entries": [_fields(file, entry) for file, entry in entries]})
    elif rows := [_row(file, entry) for file, entry in entries]:
        output.say_table([["key", "last used", "size", "tokenizer", "pattern"], *rows])
    else:
        output.say("The cache has no entries.")


def _fields(file: Stored, entry: Entry | None) -> dict[str, Any]:
    fields = {"key": file.name, "last_used": file.used_ns / 1e9, "size": file.size, "damaged": entry is None}
    if entry is None:
        return fields
    return {
        **fields,
        **output.source_fields(entry.parts.source),
        "name": entry.parts.title or None,
        "tokenizer": entry.parts.tokenizer,
        "fingerprint": entry.parts.fingerprint,
        "compile_seconds": entry.compile_ns / 1e9,
    }


def _row(file: Stored, entry: Entry | None) -> list[str]:
    key = file.name.partition("-")[2][:12]  # What comes before the dash names the vocabulary.
    used = time.strftime("%Y-%m-%d %H:%M", time.localtime(file.used_ns / 1e9))
    about = [entry.parts.tokenizer, describe(entry)] if entry else ["-", "(damaged; see `tokendex verify`)"]
    return [key, used, output.size(file.size), *about]
