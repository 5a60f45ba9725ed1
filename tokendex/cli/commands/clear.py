"""`tokendex clear`."""

from __future__ import annotations

import click

from tokendex.cache import COUNTER_FILES
from tokendex.cli.options import open_store, report_options
from tokendex.cli.reports import say_removed


@click.command(short_help="Remove everything.")
@report_options
def clear(cache_dir: str | None, as_json: bool) -> None:
    """Remove tokendex's own files, and the counts. Other files and a shared store are left alone."""
    say_removed(open_store(cache_dir, writable=True).clear(also=COUNTER_FILES), as_json)
