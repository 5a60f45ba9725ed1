"""`tokendex stats` and `tokendex list`."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import click

from tokendex.cache.counters import read_totals
from tokendex.cache.entry import Entry, read_entry
from tokendex.cache.eviction import Stored
from tokendex.cache.keys import INDEX, VALUE, VOCABULARY
from tokendex.cache.stores.files import FileStore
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
        **totals._asdict(),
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
    reports, rows = [], [["key", "last used", "size", "tokenizer", "pattern"]]
    for file, entry in read_entries(open_store(cache_dir)):
        used = file.used_ns / 1e9
        reports.append({"key": file.name, "last_used": used, "size": file.size, "damaged": entry is None})
        rows.append([file.name[17:29], time.strftime("%Y-%m-%d %H:%M", time.localtime(used))])
        rows[-1].append(output.size(file.size))
        if entry is None:
            rows[-1] += ["-", "(damaged; see `tokendex verify`)"]
            continue
        parts = entry.parts
        reports[-1] |= output.source_fields(parts.source) | {
            "name": parts.title or None,
            "tokenizer": parts.tokenizer,
            "fingerprint": parts.fingerprint,
            "compile_seconds": entry.compile_ns / 1e9,
        }
        rows[-1] += [parts.tokenizer, describe(entry)]
    if as_json:
        output.say_json({"entries": reports})
    else:
        output.say_table(rows if reports else [["The cache has no entries."]])


def describe(entry: Entry) -> str:
    title, source = entry.parts.title, entry.parts.source
    options = "" if source.options == "{}" else "  " + output.shortened(source.options)
    return f"{title}: " * bool(title) + output.shortened(source.text) + options


def read_entries(store: FileStore) -> Iterator[tuple[Stored, Entry | None]]:
    """Most recently used first, with None for one that is damaged. Reading them is not a use."""
    files = sorted((file for file in store.scan() if file.name.endswith(INDEX)), reverse=True)
    for file in output.progress(files):
        try:
            if (data := store.get(file.name, touch=False)) is not None:
                yield file, read_entry(file.name, data)
        except (FormatError, OSError):
            yield file, None
