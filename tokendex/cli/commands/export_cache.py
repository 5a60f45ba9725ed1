"""`tokendex export`."""

from __future__ import annotations

import os

import click

from tokendex.cache import INDEX, reason
from tokendex.cli import output
from tokendex.cli.inputs.files import InputError
from tokendex.cli.options import open_store, report_options
from tokendex.cli.reports import say_transfer


@click.command("export", short_help="Write the cache to one file.")
@click.argument("file")
@report_options
def export_cache(file: str, cache_dir: str | None, as_json: bool) -> int:
    """Write the entries and their vocabularies to FILE, for an image or a machine with no network."""
    from tokendex.cache import export_bundle, is_bundle

    # A bundle is renamed into place, which would replace a device, a pipe or a link.
    path = os.path.realpath(file)
    if os.path.exists(file or path) and not os.path.isfile(path):
        raise InputError(f"Cannot export to {file!r}: it is not a regular file. Give a file's name.")
    # `warm` and `check` take a manifest in this place, so it is an easy slip to give one.
    if os.path.exists(path) and os.path.getsize(path) and not is_bundle(path):
        raise InputError(f"{file} exists and is not a bundle. Remove it, or give another name.")
    store = open_store(cache_dir)
    if not any(stored.name.endswith(INDEX) for stored in store.scan()):
        raise click.ClickException(f"The cache at {store.directory} has no entries. Warm it first.")
    try:
        transfer = export_bundle(store, path, output.progress)
    except OSError as error:
        raise click.ClickException(f"Cannot write {file}: {reason(error)}.") from None
    return say_transfer(transfer, f"Exported {output.entries(transfer.entries)} to {file}.", as_json)
