"""Split the states of an automaton into groups that act alike for a number of bytes."""

from __future__ import annotations

import hashlib

import numpy as np
from numpy.typing import NDArray

from tokendex.index.arrays import Indices, distinct, offsets_of, run_starts, spread
from tokendex.index.machine import Machine

_WEIGHTS = np.frombuffer(hashlib.shake_128(b"").digest(8 * 257), "<i8").astype(np.int64) | 1


class Partition:
    """Moore's refinement for a fixed number of rounds. A round looks only where the last one changed.

    States with one first label have one shape. A target past the last state is a fixed stand-in.
    """

    def __init__(self, machine: Machine, labels: Indices, targets: Indices) -> None:
        self._machine, self._targets = machine, targets
        self._count = int(labels.max()) + 1
        stand_ins = max(int(targets.max(initial=0)) + 1 - machine.size, 0)
        self._labels: Indices = np.concatenate([labels, ~np.arange(stand_ins)])  # [state or stand-in]
        self._sizes = np.bincount(labels, minlength=self._count + machine.size)  # [label]
        self._best = np.zeros_like(self._sizes)  # [label], scratch
        sources = machine.sources()
        self._weights = _WEIGHTS.take(np.arange(len(targets)) - machine.first_edge.take(sources))  # [edge]
        self._entering = np.bincount(targets, minlength=len(self._labels))  # [state] -> how many edges
        self._first_entering = offsets_of(self._entering)
        self._sources = np.sort(targets << 32 | sources) & 0xFFFFFFFF

    def refined(self, dirty: Indices, rounds: int) -> Indices:
        """[state] -> label, after starting from these states, each of which has an edge."""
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
