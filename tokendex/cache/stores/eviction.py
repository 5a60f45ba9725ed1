"""Which files go when a cache is too large: the least recently used, and a vocabulary with its entries."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from tokendex.cache.filenames import EOS, INDEX, PART, VOCABULARY, eos_base, family

# Sizes are counted in whole blocks, rounded up.
BLOCK = 1024
_VOCABULARIES = VOCABULARY, EOS


class Stored(NamedTuple):
    used_ns: int
    name: str
    size: int


def footprint(files: Iterable[Stored]) -> int:
    return BLOCK * sum(math.ceil(file.size / BLOCK) for file in files)


def in_order_of_removal(files: Collection[Stored]) -> Iterator[list[Stored]]:
    """Batches of one file, oldest first. The last entry of a vocabulary comes with that vocabulary."""
    users = Counter(role for file in files for role in _needs(file.name))
    in_use: defaultdict[str, list[Stored]] = defaultdict(list)
    free: list[Stored] = []
    for file in files:
        (in_use[role] if (role := _role(file.name)) in users else free).append(file)
    for file in sorted(free):
        batch = [file]
        for each in batch:
            for role in _needs(each.name):
                users[role] -= 1
                if not users[role]:
                    batch += in_use[role]
        yield batch


def over_bound(files: Collection[Stored], max_size: int, newest: str = "") -> list[Stored]:
    """The files to remove so that the rest fit. `newest`, which was just written, stays if it can."""
    total = footprint(files)
    if total <= max_size:
        return []
    victims: list[Stored] = []
    spared: list[Stored] = []
    needed = _all_needs([newest], files)
    for batch in in_order_of_removal(files):
        if total <= max_size:
            break
        # A vocabulary must outlast the entry that is spared, whatever the clocks say.
        going = [file for file in batch if file.name != newest and _role(file.name) not in needed]
        spared += [file for file in batch if file not in going]
        victims += going
        total -= footprint(going)
    return victims + spared if total > max_size else victims


def next_to_go(files: Collection[Stored]) -> list[Stored]:
    """The oldest quarter, up to the first vocabulary: by its turn, that may have gained an entry."""
    batches = islice(in_order_of_removal(files), len(files) // 4)
    return [
        batch[0] for batch in takewhile(lambda batch: not batch[-1].name.endswith(_VOCABULARIES), batches)
    ]


def with_unused_vocabularies(files: Collection[Stored], chosen: Iterable[Stored]) -> list[Stored]:
    """The chosen files but for vocabularies, then each vocabulary left without entries, with its parts."""
    going = {file for file in chosen if not file.name.endswith(_VOCABULARIES)}
    entries = [file.name for file in files if file.name.endswith(INDEX) and file not in going]
    needed = _all_needs(entries, files) | {family(name) + PART for name in entries}
    shared = [file for file in files if file.name.endswith((*_VOCABULARIES, PART)) and file not in going]
    return [*going, *(file for file in shared if _role(file.name) not in needed)]


def _role(name: str) -> str:
    """Its family and its ending, which is all that another file's name tells of it."""
    return family(name) + name[name.rfind(".") :]


def _needs(name: str) -> tuple[str, ...]:
    """An entry needs its vocabulary in either form, and a file of EOS ids the one that has its tokens."""
    if name.endswith(INDEX):
        return family(name) + EOS, family(name) + VOCABULARY
    return (family(eos_base(name)) + VOCABULARY,) if name.endswith(EOS) else ()


def _all_needs(names: Iterable[str], files: Collection[Stored]) -> set[str]:
    direct = {role for name in names for role in _needs(name)}
    eos_files = [file.name for file in files if file.name.endswith(EOS) and _role(file.name) in direct]
    return direct.union(*map(_needs, eos_files))
