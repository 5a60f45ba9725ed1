"""Find states that no token can tell apart, so that only one of them needs a walk of the trie.

A token sees no further than its own length, so the states far from the bound of a long repeat are alike.
Past a quote or a comma it sees only what follows one in a token, so the values of a JSON text are alike too.
"""

from __future__ import annotations

import hashlib
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from tokendex.index.arrays import Flags, Indices, distinct, offsets_of, run_bytes, run_starts, spread
from tokendex.index.machine import Machine
from tokendex.index.sparse_walk import walk_sparsely
from tokendex.tokenizers.text import TokenText

# Unless this many in so many states read many bytes, walking each state costs less than this search.
_LEAST_WIDE, _PER_STATES = 2048, 32_768
_MARKS = b'"', b",]}"  # Few tokens go on after these.
_WEIGHTS = np.frombuffer(hashlib.shake_128(b"").digest(8 * 257), "<i8").astype(np.int64) | 1


def lookalikes(machine: Machine, text: TokenText, live: Flags) -> Indices:
    """[state] -> the lowest state found to allow the same tokens."""
    # A shape tells the first byte. Where some states are not live, the one after the last byte counts too.
    rounds = text.trie.depth - bool(live[1:].all())
    labels = machine.shapes * 2 + live
    if rounds > 0:
        wide = np.count_nonzero((machine.width > 8).take(machine.shapes))
        if wide < _LEAST_WIDE * (1 + machine.size // _PER_STATES):
            return np.arange(machine.size)
        labels = _Partition(machine, labels, *_cut_at_marks(machine, text, live)).refined(rounds)
    lowest = np.full(int(labels.max()) + 1, machine.size)
    np.minimum.at(lowest, labels, np.arange(machine.size))
    return lowest.take(labels)


def _cut_at_marks(machine: Machine, text: TokenText, live: Flags) -> tuple[Indices, int]:
    """The targets of the edges, where one that reads only marks ends at a stand-in past the last state: one
    for each set of token endings that can follow. Also how many stand-ins there are."""
    targets = machine.targets.astype(np.intp)
    numbers: dict[tuple[bytes, bytes, int], int] = {}
    for marks in _MARKS:
        is_other = np.ones(256, np.bool_)
        is_other[list(marks)] = False
        cut = machine.per_edge(machine.bytes_per_slot(is_other) == 0).nonzero()[0]
        if not len(cut):
            continue
        after = distinct(targets.take(cut))
        machine.budget.spend(len(after))
        reached = walk_sparsely(machine, text.after(marks), after)
        rows = np.sort((reached.starts << 32 | reached.words)[live.take(reached.ends)])
        endings = run_bytes(rows.astype(np.uint32), offsets_of(np.bincount(rows >> 32, minlength=len(after))))
        keys = zip(repeat(marks), endings, live.take(after).tolist())
        stand_ins = machine.size + np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        # An edge into a state that reaches too much, as the first of a string does, stays as it is.
        targets[cut] = np.where(reached.given_up, after, stand_ins).take(
            after.searchsorted(targets.take(cut))
        )
    return targets, len(numbers)


class _Partition:
    """Moore's refinement for a fixed number of rounds. A round looks only where the last one changed."""

    def __init__(self, machine: Machine, labels: Indices, targets: Indices, stand_ins: int) -> None:
        self._machine, self._targets = machine, targets
        self._count = int(labels.max()) + 1
        self._labels: Indices = np.concatenate([labels, ~np.arange(stand_ins)])  # [state or stand-in]
        self._sizes = np.bincount(labels, minlength=self._count + machine.size)  # [label]
        self._best = np.zeros_like(self._sizes)  # [label], scratch
        sources = machine.sources()
        self._weights = _WEIGHTS.take(np.arange(len(targets)) - machine.first_edge.take(sources))  # [edge]
        self._entering = np.bincount(targets, minlength=len(self._labels))  # [state] -> how many edges
        self._first_entering = offsets_of(self._entering)
        self._sources = np.sort(targets << 32 | sources) & 0xFFFFFFFF

    def refined(self, rounds: int) -> Indices:
        dirty = self._machine.degrees.nonzero()[0]
        for _ in range(rounds):
            if not len(dirty):
                break
            groups = self._group(dirty)
            if groups is None:
                return np.arange(self._machine.size)
            changed = self._split(dirty, *groups)
            entering = spread(self._first_entering.take(changed), self._entering.take(changed))[0]
            dirty = distinct(self._sources.take(entering))
        return self._labels[: self._machine.size]

    def _group(self, states: Indices) -> tuple[Indices, Indices] | None:
        """Group the states by their own and their targets' labels. Gives each one's group and a member of
        each group, or None in the unlikely case that two hashes collide."""
        degrees = self._machine.degrees.take(states)
        edges, owners = spread(self._machine.first_edge.take(states), degrees)
        self._machine.budget.spend(50 + len(edges) // 12)
        own, seen = self._labels.take(states), self._labels.take(self._targets.take(edges))
        firsts = degrees.cumsum() - degrees
        hashes: NDArray[np.int64] = np.add.reduceat(seen * self._weights.take(edges), firsts)
        hashes += own * _WEIGHTS[-1]
        order = hashes.argsort()
        is_first = run_starts(hashes.take(order))
        group, members = np.empty_like(order), order[is_first]
        group[order] = is_first.cumsum() - 1
        leader = members.take(group)
        if (own != own.take(leader)).any():
            return None
        if (seen != seen.take((firsts.take(leader) - firsts).take(owners) + np.arange(len(edges)))).any():
            return None
        return group, members

    def _split(self, states: Indices, group: Indices, members: Indices) -> Indices:
        """Give the groups new labels, and return the states that got one."""
        old, sizes = self._labels.take(states.take(members)), np.bincount(group)
        np.subtract.at(self._sizes, old, sizes)
        # Where no state stays behind, the largest group keeps the label, so the change spreads least.
        ranks = sizes << 32 | np.arange(len(sizes))
        self._best[old] = 0
        np.maximum.at(self._best, old, ranks)
        moves = (self._sizes.take(old) > 0) | (self._best.take(old) != ranks)
        fresh = moves.cumsum()
        new = np.where(moves, fresh + (self._count - 1), old)
        self._count += int(fresh[-1])
        self._sizes[new] = sizes
        self._labels[states] = new.take(group)
        moved: Indices = states[moves.take(group)]
        return moved
