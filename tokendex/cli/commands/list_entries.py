"""`tokendex stats` and `tokendex list`."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator
from typing import Any

import click

from tokendex.cache import INDEX, VALUE, VOCABULARY, Entry, FileStore, Stored, read_entry, read_totals
from tokendex.cli import output
from tokendex.cli.options import open_store, report_options
from tokendex.errors import FormatError


@click.command(short_help="Show hits, misses, size and time saved.")
@report_options
def stats(cache_dir: str | None, as_json: bool) -> None:
    """Show the hits, misses and compile time saved of all processes since the last `clear`, and the size."""
    store = open_store(cache_dir)
    totals, files = read_totals(store), store.scan()
    look_ups = totals.hits + totals.misses
    report: dict[str, Any] = {
        "directory": store.directory,
        "hits": totals.hits,
        **dataclasses.asdict(totals),
        "hit_rate": totals.hits / look_ups if look_ups else None,
        **{
            label: sum(file.name.endswith(ending) for file in files)
            for label, ending in [("entries", INDEX), ("vocabularies", VOCABULARY), ("values", VALUE)]
        },
        "size": sum(file.size for file in files),
        "max_size": store.max_size,
    }
    if as_json:
        output.say_json(report)
        return
    tiers = f"memory {totals.memory_hits:,}, disk {totals.disk_hits:,}, shared {totals.shared_hits:,}"
    output.say_table(
        [
            ["directory", store.directory],
            ["hits", f"{totals.hits:,} ({tiers})"],
            ["misses", f"{totals.misses:,}"],
            ["hit rate", f"{report['hit_rate']:.1%}" if look_ups else "-"],
            ["time saved", output.duration(totals.seconds_saved)],
            *([label, f"{report[label]:,}"] for label in ("entries", "vocabularies", "values")),
            ["size", f"{output.size(report['size'])} of {output.size(store.max_size)}"],
        ]
    )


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


def describe(entry: Entry) -> str:
    source = entry.parts.source
    title = f"{entry.parts.title}: " if entry.parts.title else ""
    options = "" if source.options == "{}" else "  " + output.shortened(source.options)
    return title + output.shortened(source.text) + options


def read_entries(store: FileStore) -> Iterator[tuple[Stored, Entry | None]]:
    """Most recently used first, with None for one that is damaged. Reading them is not a use."""
    files = sorted((file for file in store.scan() if file.name.endswith(INDEX)), reverse=True)
    for file in output.progress(files):
        try:
            if (data := store.get(file.name, touch=False)) is not None:
                yield file, read_entry(file.name, data)
        except (FormatError, OSError):
            yield file, None
