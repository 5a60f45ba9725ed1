"""`tokendex export` and `tokendex import`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from tokendex.cache import INDEX, reason
from tokendex.cli import output
from tokendex.cli.inputs.files import InputError
from tokendex.cli.options import open_store, report_options
from tokendex.cli.output import FAILED, FINE

if TYPE_CHECKING:
    from tokendex.cache.admin import Transfer


@click.command("export", short_help="Write the cache to one file.")
@click.argument("file")
@report_options
def export_cache(file: str, cache_dir: str | None, as_json: bool) -> int:
    """Write the entries and their vocabularies to FILE, for an image or a machine with no network."""
    from tokendex.cache.admin import export_bundle, is_bundle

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
    return _say_transfer(transfer, f"Exported {output.entries(transfer.entries)} to {file}.", as_json)


@click.command("import", short_help="Add an exported file to the cache.")
@click.argument("file")
@report_options
def import_cache(file: str, cache_dir: str | None, as_json: bool) -> int:
    """Verify what FILE holds, and add to the cache all of it that is sound."""
    from tokendex.cache.admin import import_bundle

    store = open_store(cache_dir, writable=True)
    try:
        transfer = import_bundle(store, file, output.progress)
    except OSError as error:
        raise click.ClickException(f"Cannot store in {store.directory}: {reason(error)}.") from None
    for name in [name for name in transfer.names if store.size_of(name) is None]:
        transfer.names.remove(name)
        transfer.refused[name] = "It does not fit. Raise TOKENDEX_MAX_SIZE."
    return _say_transfer(transfer, f"Imported {output.entries(transfer.entries)} from {file}.", as_json)


def _say_transfer(transfer: Transfer, summary: str, as_json: bool) -> int:
    for name, problem in transfer.refused.items():
        output.complain(f"{name} is left out. {problem}")
    if as_json:
        failed = output.problem_fields(transfer.refused)
        output.say_json({"entries": transfer.entries, "files": len(transfer.names), "failed": failed})
    else:
        output.say(summary)
    return FAILED if transfer.refused else FINE
