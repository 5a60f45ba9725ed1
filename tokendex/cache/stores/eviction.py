"""Which files go when a cache is too large: the least recently used, and a vocabulary with its entries."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from tokendex.cache.keys import INDEX, PART, PIECES, VOCABULARY, family

# Sizes are counted in whole blocks, rounded up.
BLOCK = 1024


class Stored(NamedTuple):
    used_ns: int
    name: str
    size: int


def blocks(size: int) -> int:
    return -(-size // BLOCK)


def footprint(files: Iterable[Stored]) -> int:
    return BLOCK * sum(blocks(file.size) for file in files)


def in_order_of_removal(files: Collection[Stored]) -> Iterator[list[Stored]]:
    """Batches of one file, oldest first. The last entry of a vocabulary comes with that vocabulary."""
    entries_left = Counter(family(file.name) for file in files if file.name.endswith(INDEX))
    in_use = {
        family(file.name): file
        for file in files
        if file.name.endswith(VOCABULARY) and family(file.name) in entries_left
    }
    for file in sorted(set(files).difference(in_use.values())):
        batch = [file]
        if file.name.endswith(INDEX):
            group = family(file.name)
            entries_left[group] -= 1
            if not entries_left[group] and group in in_use:
                batch.append(in_use[group])
        yield batch


def over_bound(files: Collection[Stored], max_size: int, newest: str = "") -> list[Stored]:
    """The files to remove so that the rest fit. `newest`, which was just written, stays if it can."""
    total = footprint(files)
    if total <= max_size:
        return []
    victims: list[Stored] = []
    spared: list[Stored] = []
    for batch in in_order_of_removal(files):
        if total <= max_size:
            break
        # A vocabulary must outlast the entry that is spared, whatever the clocks say.
        spared += [file for file in batch if _is_needed_by(file.name, newest)]
        going = [file for file in batch if not _is_needed_by(file.name, newest)]
        victims += going
        total -= footprint(going)
    return victims + spared if total > max_size else victims


def next_to_go(files: Collection[Stored]) -> list[Stored]:
    """The oldest quarter, up to the first vocabulary: by its turn, that may have gained an entry."""
    batches = islice(in_order_of_removal(files), len(files) // 4)
    return [batch[0] for batch in takewhile(lambda batch: not batch[-1].name.endswith(VOCABULARY), batches)]


def _is_needed_by(name: str, other: str) -> bool:
    return name == other or (name.endswith(VOCABULARY) and family(name) == family(other))


def with_unused_vocabularies(files: Collection[Stored], chosen: Iterable[Stored]) -> list[Stored]:
    """The chosen files but for vocabularies, then each vocabulary left without entries, with all it kept."""
    going = {file for file in chosen if not file.name.endswith(VOCABULARY)}
    needed = {family(file.name) for file in files if file.name.endswith(INDEX) and file not in going}
    shared = [file for file in files if file.name.endswith((VOCABULARY, PIECES, PART)) and file not in going]
    return [*going, *(file for file in shared if family(file.name) not in needed)]
