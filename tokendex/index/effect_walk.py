"""Walk the whole trie once for a group of states that each reach much of it, as those inside a string do.

A node's *effect* is the row of states that its bytes lead to, one for each start. Few effects are distinct,
so a table of (effect, byte class) -> effect makes a depth of the trie cost one gather.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from tokendex.index.arrays import Indices, numbered, row_bytes
from tokendex.index.machine import Machine
from tokendex.tokenizers.trie import Trie

# The distinctions that states make multiply in a group's effects, and each walk has a fixed cost. States of
# one shape make the same distinctions, so they stay together.
_MOST_MEMBERS = 512
_UNKNOWN = -1
# So few are done one by one sooner than NumPy starts.
_FEW_KEYS = 10
_FEW_NODES = 800  # The last 50 depths of Tekken's trie have 600 in all.


@dataclass(frozen=True, slots=True)
class Walked:
    members: Indices  # [member] -> state
    effects: NDArray[np.int32]  # [effect, member] -> state
    tokens: Indices | slice  # At least those that some member can read.
    effect_of: Indices  # [position in `tokens`] -> effect


def walk_effects(machine: Machine, trie: Trie, starts: Indices) -> Iterator[Walked]:
    if not len(starts):
        return
    node_classes = np.frombuffer(trie.byte.tobytes().translate(bytes(machine.byte_class.tolist())), np.uint8)
    shapes = machine.shapes.take(starts)
    starts = starts.take(np.lexsort([shapes, machine.width.take(shapes)]))
    # States inside a character read other tokens than the rest, so the two kinds gain nothing from one walk.
    is_inside = machine.is_inside.take(machine.shapes.take(starts)) & (len(starts) > _MOST_MEMBERS // 4)
    for kind in starts[~is_inside], starts[is_inside]:
        for members in np.array_split(kind, -(-len(kind) // _MOST_MEMBERS)) if len(kind) else ():
            yield _walk(machine, trie, node_classes, members)


class _Effects:
    """Effect 0 leads nowhere. An effect goes by its number shifted left, which leaves room for a class."""

    def __init__(self, machine: Machine, starts: Indices) -> None:
        self._machine, self.budget = machine, machine.budget
        self.shift: int = (machine.classes - 1).bit_length()
        self.rows = np.zeros((64, len(starts)), np.int32)
        self.rows[1] = starts
        self.table = np.full(len(self.rows) << self.shift, _UNKNOWN, np.int32)
        self.table[: 1 << self.shift] = 0
        self.numbers = dict(zip(row_bytes(self.rows[:2]), range(2), strict=True))

    def look_up(self, keys: Indices, found: NDArray[np.int32]) -> None:
        """Put each key's effect into `found`, learning those that are new."""
        self.table.take(keys, out=found, mode="wrap")
        unknown = found < 0
        if 4 * (missing := np.count_nonzero(unknown)) > len(keys):
            self._learn(keys)
            self.table.take(keys, out=found, mode="wrap")
        elif missing:
            places = unknown.nonzero()[0]
            self._learn(keys := keys.take(places))
            found[places] = self.table.take(keys)

    def _learn(self, keys: Indices) -> None:
        """Fill the table at these keys, among which are repeats and known ones."""
        asked = np.zeros(len(self.table), np.bool_)
        asked[keys] = True
        wanted = asked.nonzero()[0]
        wanted = wanted[self.table.take(wanted) < 0]
        self.budget.spend(10 + len(self.table) // 4096)
        if len(wanted) <= _FEW_KEYS:
            for key in wanted.tolist():
                self.learn_one(key)
            return
        known = len(self.numbers)
        self.budget.spend(25 + len(wanted) * (32 + self.rows.shape[1]) // 64)
        classes = wanted & ((1 << self.shift) - 1)
        rows = self._machine.move(self.rows.take(wanted >> self.shift, axis=0), classes[:, None])
        found = numbered(row_bytes(rows), self.numbers)
        if len(self.numbers) > known:
            self._make_room()
            self.rows[found] = rows
        self.table[wanted] = found << self.shift

    def learn_one(self, key: int) -> None:
        self.budget.spend(4 + self.rows.shape[1] // 64)
        row = self._machine.move(self.rows[key >> self.shift], key & ((1 << self.shift) - 1))
        known = len(self.numbers)
        number = self.numbers.setdefault(row.tobytes(), known)
        if number == known:
            self._make_room()
            self.rows[number] = row
        self.table[key] = number << self.shift

    def _make_room(self) -> None:
        if len(self.numbers) > len(self.rows):
            self.budget.spend(len(self.numbers) * ((1 << self.shift) + self.rows.shape[1]) // 32)
            more = 2 * len(self.numbers) - len(self.rows)
            self.rows = np.concatenate([self.rows, np.zeros((more, self.rows.shape[1]), np.int32)])
            self.table = np.concatenate([self.table, np.full(more << self.shift, _UNKNOWN, np.int32)])


def _effects_of_nodes(effects: _Effects, trie: Trie, classes: NDArray[np.uint8]) -> NDArray[np.int32]:
    at, first_child = np.zeros(len(classes), np.int32), trie.first_child.data
    at[0] = 1 << effects.shift
    first, stop = 1, first_child[1]
    while first < stop and len(at) - first > _FEW_NODES:
        effects.budget.spend(10 + (stop - first) // 200)
        keys = at.take(trie.parent[first:stop], mode="wrap")
        keys += classes[first:stop]
        effects.look_up(keys.astype(np.intp), at[first:stop])
        alive = (at[first:stop] != 0).tobytes()
        if 1 not in alive:
            return at
        first, stop = first_child[first + alive.find(1)], first_child[first + alive.rfind(1) + 1]
    if first < stop:
        _finish_one_by_one(effects, trie.parent[first:].tolist(), classes[first:].tolist(), at.data)
    return at


def _finish_one_by_one(effects: _Effects, parents: list[int], classes: list[int], at: memoryview) -> None:
    """Give the last nodes their effects."""
    effects.budget.spend(len(parents) // 4)
    table = effects.table.data
    for node, parent, byte_class in zip(count(len(at) - len(parents)), parents, classes):
        key = at[parent] + byte_class
        if table[key] < 0:
            effects.learn_one(key)
            table = effects.table.data  # It may have grown.
        at[node] = table[key]


def _walk(machine: Machine, trie: Trie, node_classes: NDArray[np.uint8], members: Indices) -> Walked:
    effects = _Effects(machine, members)
    at = _effects_of_nodes(effects, trie, node_classes)
    at[0] = 0  # Tokens that are never text.
    machine.budget.spend(len(trie.node_of_word) // 200)
    shifted = at.take(trie.node_of_word)
    tokens: Indices | slice = slice(len(shifted))
    if 3 * np.count_nonzero(readable := shifted != 0) < len(shifted):
        tokens = readable.nonzero()[0]
        shifted = shifted.take(tokens)
    shifted >>= effects.shift
    return Walked(members, effects.rows[: len(effects.numbers)], tokens, shifted.astype(np.intp))
