"""A cache's entries, as the commands read and name them."""

from __future__ import annotations

from collections.abc import Iterator

from tokendex.cache import INDEX, Entry, FileStore, Stored, read_entry
from tokendex.cli import output
from tokendex.errors import FormatError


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
