"""`tokendex import`."""

from __future__ import annotations

import click

from tokendex.cache import reason
from tokendex.cli import output
from tokendex.cli.options import open_store, report_options
from tokendex.cli.reports import say_transfer


@click.command("import", short_help="Add an exported file to the cache.")
@click.argument("file")
@report_options
def import_cache(file: str, cache_dir: str | None, as_json: bool) -> int:
    """Verify what FILE holds, and add to the cache all of it that is sound."""
    from tokendex.cache import import_bundle

    store = open_store(cache_dir, writable=True)
    try:
        transfer = import_bundle(store, file, output.progress)
    except OSError as error:
        raise click.ClickException(f"Cannot store in {store.directory}: {reason(error)}.") from None
    for name in [name for name in transfer.names if store.size_of(name) is None]:
        transfer.names.remove(name)
        transfer.refused[name] = "It does not fit. Raise TOKENDEX_MAX_SIZE."
    return say_transfer(transfer, f"Imported {output.entries(transfer.entries)} from {file}.", as_json)
