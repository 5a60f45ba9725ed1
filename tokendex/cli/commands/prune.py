"""`tokendex clear` and `tokendex prune`."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterable

import click

from tokendex.cache import (
    ALIAS,
    COUNTER_FILES,
    INDEX,
    MASKS,
    VOCABULARY,
    FileStore,
    Stored,
    family,
    over_bound,
    parse_size,
    read_alias,
    vocabulary_name,
    with_unused_vocabularies,
)
from tokendex.cli import output
from tokendex.cli.entries import read_entries
from tokendex.cli.inputs.files import InputError
from tokendex.cli.options import open_store, report_options
from tokendex.errors import FormatError, TokenizerError
from tokendex.tokenizers import identity_of, resolve_vocabulary, vocabulary_from_bytes

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SHORTEST_FINGERPRINT = 12  # Fewer digits could match by chance.


@click.command(short_help="Remove everything.")
@report_options
def clear(cache_dir: str | None, as_json: bool) -> None:
    """Remove tokendex's own files, and the counts. Other files and a shared store are left alone."""
    _say_removed(open_store(cache_dir, writable=True).clear(also=COUNTER_FILES), as_json)


@click.command(short_help="Remove entries by tokenizer, age or size.")
@click.option("--tokenizer", multiple=True, metavar="NAME", help="Remove its entries. Repeatable.")
@click.option("--older-than", metavar="AGE", help="Remove what has not been used for 12h, 30d or 2w.")
@click.option("--max-size", metavar="SIZE", help="Then remove the least recently used, down to 500M or 2GiB.")
@report_options
def prune(
    tokenizer: tuple[str, ...],
    older_than: str | None,
    max_size: str | None,
    cache_dir: str | None,
    as_json: bool,
) -> None:
    """Remove entries, what killed processes left behind, and vocabularies that have no entries.

    With both --tokenizer and --older-than, an entry goes only if it matches both.
    """
    store = open_store(cache_dir, writable=True)
    try:
        bound = None if max_size is None else parse_size(max_size)
    except ValueError as error:
        raise InputError(f"--max-size {error}.") from None
    files = store.scan()
    chosen = set(files) if tokenizer or older_than is not None else set()
    if older_than is not None:
        cutoff = time.time() - _parse_age(older_than)
        chosen = {file for file in chosen if file.used_ns / 1e9 <= cutoff}
    if tokenizer:
        names = _entries_of(tokenizer, store)
        chosen = {file for file in chosen if file.name in names}
    going = _with_unused(files, chosen, store)
    if bound is not None:  # Never our own default: the cache's owner may have set a larger one in code.
        going = _with_unused(files, going + over_bound(set(files).difference(going), bound), store)
    going += _dangling_aliases(set(files).difference(going), store)
    store.remove([file.name for file in going])
    store.tidy()
    _say_removed(going, as_json)


def _say_removed(files: list[Stored], as_json: bool) -> None:
    entries = sum(file.name.endswith(INDEX) for file in files)
    freed = sum(file.size for file in files)
    if as_json:
        output.say_json({"entries": entries, "files": len(files), "size": freed})
    else:
        output.say(f"Removed {output.entries(entries)}, and freed {output.size(freed)}.")


def _parse_age(text: str) -> float:
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) *([smhdw])", text.strip()):
        return float(match[1]) * _SECONDS_IN[match[2]]
    raise InputError(
        f"--older-than takes a number and a unit, such as 90s, 15m, 12h, 30d or 2w; got {text!r}."
    )


def _entries_of(tokenizers: tuple[str, ...], store: FileStore) -> set[str]:
    """The entries with these tokenizers' tokens, whatever their EOS. A listed name is not loaded."""
    entries = {file.name: entry.parts for file, entry in read_entries(store) if entry}
    digests = set()
    for name in tokenizers:
        listed = {
            parts.digests["vocabulary"]
            for parts in entries.values()
            if name == parts.tokenizer
            or (len(name) >= _SHORTEST_FINGERPRINT and parts.fingerprint.startswith(name))
        }
        try:
            # Any EOS will do, and a tokenizer that has none of its own needs one.
            digests |= listed or {identity_of(resolve_vocabulary(name, 0)).digests["vocabulary"]}
        except TokenizerError as error:
            raise InputError(f"No entry is listed under {name}, and it cannot be loaded. {error}") from None
    return {name for name, parts in entries.items() if parts.digests["vocabulary"] in digests}


def _with_unused(files: list[Stored], chosen: Iterable[Stored], store: FileStore) -> list[Stored]:
    """Also the shared partial masks for whose tokens no vocabulary is left."""
    going = with_unused_vocabularies(files, chosen)
    left, needed = set(files).difference(going), set()
    for name in (file.name for file in left if file.name.endswith(VOCABULARY)):
        needed.add(family(name))  # Their first format is named by the fingerprint.
        with contextlib.suppress(FormatError, OSError):
            vocabulary = vocabulary_from_bytes(store.get(name, touch=False) or b"")
            needed.add(family(identity_of(vocabulary).digests["vocabulary"].hex()))
    return going + [file for file in left if file.name.endswith(MASKS) and family(file.name) not in needed]


def _dangling_aliases(files: set[Stored], store: FileStore) -> list[Stored]:
    names = {file.name for file in files}

    def dangles(name: str) -> bool:
        try:
            return vocabulary_name(read_alias(name, store.get(name, touch=False) or b"")) not in names
        except (FormatError, OSError):
            return True

    return [file for file in files if file.name.endswith(ALIAS) and dangles(file.name)]
