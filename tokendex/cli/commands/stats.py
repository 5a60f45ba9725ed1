"""`tokendex stats`."""

from __future__ import annotations

import dataclasses
from typing import Any

import click

from tokendex.cache import INDEX, VALUE, VOCABULARY, read_totals
from tokendex.cli import output
from tokendex.cli.options import open_store, report_options


@click.command(short_help="Show hits, misses, size and time saved.")
@report_options
def stats(cache_dir: str | None, as_json: bool) -> None:
    """Show the size, and the counts and the compile time of all processes since the last `clear`."""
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
            ["time compiling", output.duration(totals.seconds_compiling)],
            ["failed compiles", f"{totals.failed_compiles:,}"],
            ["evictions", f"{totals.evictions:,}"],
            ["store faults", f"{totals.store_faults:,}"],
            *([label, f"{report[label]:,}"] for label in ("entries", "vocabularies", "values")),
            ["size", f"{output.size(report['size'])} of {output.size(store.max_size)}"],
        ]
    )
