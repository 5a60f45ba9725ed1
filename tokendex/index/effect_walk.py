"""Walk the whole trie once for a group of states that each reach much of it, as those inside a string do.

A node's *effect* is the row of states that its bytes lead to, one for each start. Few effects are distinct,
so a table of (effect, byte class) -> effect makes a depth of the trie cost one gather.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tokendex.index.arrays import Indices, distinct, row_bytes, run_starts
from tokendex.index.machine import Machine
from tokendex.tokenizers.trie import Trie

# The distinctions that states make multiply in a group's effects. States of one shape make the same ones,
# so they are walked together. The rest share walks in smaller groups.
_LEAST_ALIKE, _MOST_ALIKE, _MOST_MIXED = 40, 512, 96
_UNKNOWN = -1


def walk_effects(
    machine: Machine, trie: Trie, starts: Indices
) -> Iterator[tuple[Indices, NDArray[np.int32], NDArray[np.int32]]]:
    """For each group: its positions among the starts, [effect, member] -> state, and [token] -> effect."""
    if not len(starts):
        return
    node_classes = np.frombuffer(trie.byte.tobytes().translate(machine.byte_class.tobytes()), np.uint8)
    for group in _groups(machine.shapes.take(starts)):
        yield group, *_walk(machine, trie, node_classes, starts.take(group))


def _groups(shapes: Indices) -> Iterator[Indices]:
    order = shapes.argsort(kind="stable")
    bounds = [*run_starts(shapes.take(order)).nonzero()[0].tolist(), len(order)]
    alike = [order[start:stop] for start, stop in pairwise(bounds) if stop - start >= _LEAST_ALIKE]
    mixed = (np.bincount(shapes).take(shapes) < _LEAST_ALIKE).nonzero()[0]
    for members, most in [*[(members, _MOST_ALIKE) for members in alike], (mixed, _MOST_MIXED)]:
        if len(members):
            yield from np.array_split(members, -(-len(members) // most))


class _Effects:
    """Effect 0 leads nowhere. An effect is known by its number shifted left, to which a byte class is added."""

    def __init__(self, machine: Machine, starts: Indices) -> None:
        self._machine = machine
        self.shift = (machine.classes - 1).bit_length()
        self.rows = np.zeros((64, len(starts)), np.int32)
        self.rows[1] = starts
        self.table = np.full(len(self.rows) << self.shift, _UNKNOWN, np.int32)
        self.table[: 1 << self.shift] = 0
        self.numbers = dict(zip(row_bytes(self.rows[:2]), range(2), strict=True))

    def learn(self, keys: Indices) -> None:
        width, numbers, known = self.rows.shape[1], self.numbers, len(self.numbers)
        self._machine.budget.spend(25 + len(keys) * (32 + width) // 64)
        classes = keys & ((1 << self.shift) - 1)
        rows = self._machine.move(self.rows.take(keys >> self.shift, axis=0), classes[:, None])
        found = np.array([numbers.setdefault(row, len(numbers)) for row in row_bytes(rows)])
        if len(numbers) > len(self.rows):
            self._machine.budget.spend(len(numbers) << self.shift >> 5)
            more = 2 * len(numbers) - len(self.rows)
            self.rows = np.concatenate([self.rows, np.zeros((more, width), np.int32)])
            self.table = np.concatenate([self.table, np.full(more << self.shift, _UNKNOWN, np.int32)])
        if len(numbers) > known:
            self.rows[found] = rows
        self.table[keys] = found << self.shift


def _walk(
    machine: Machine, trie: Trie, node_classes: NDArray[np.uint8], starts: Indices
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    effects = _Effects(machine, starts)
    at = np.zeros(len(node_classes), np.int32)  # [node] -> effect
    at[0] = 1 << effects.shift
    first, stop = 1, trie.first_child[1]
    while first < stop:
        machine.budget.spend(8 + int(stop - first) // 256)
        keys = np.add(at.take(trie.parent[first:stop]), node_classes[first:stop], dtype=np.intp)
        found = effects.table.take(keys, out=at[first:stop], mode="wrap")
        unknown = (found < 0).nonzero()[0]
        if len(unknown):
            keys = keys.take(unknown)
            effects.learn(distinct(keys))
            found[unknown] = effects.table.take(keys)
        alive = (found != 0).tobytes()
        first, stop = trie.first_child[first + alive.find(1)], trie.first_child[first + alive.rfind(1) + 1]
        if 1 not in alive:
            break
    at[0] = 0  # Tokens that are never text.
    machine.budget.spend(len(trie.node_of_word) // 256)
    return effects.rows[: len(effects.numbers)], at.take(trie.node_of_word) >> effects.shift
