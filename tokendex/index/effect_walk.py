"""Walk the whole trie once for a group of states that each reach much of it, as those inside a string do.

A node's *effect* is the row of states that its bytes lead to, one for each start. Few effects are distinct,
so a table of (effect, byte class) -> effect makes a depth of the trie cost one gather.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokendex.index.arrays import Indices, numbered, row_bytes
from tokendex.index.machine import Machine
from tokendex.tokenizers.trie import Trie

# The distinctions that states make multiply in a group's effects, and each walk has a fixed cost. States of
# one shape make the same distinctions, so they stay together.
_MOST_MEMBERS = 512
_UNKNOWN = -1
# So few are done one by one sooner than NumPy starts. From 29 bytes on, Tekken's trie is this narrow.
_FEW_NODES, _FEW_KEYS = 48, 10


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
        self._machine = machine
        self.shift: int = (machine.classes - 1).bit_length()
        self.rows = np.zeros((64, len(starts)), np.int32)
        self.rows[1] = starts
        self.table = np.full(len(self.rows) << self.shift, _UNKNOWN, np.int32)
        self.table[: 1 << self.shift] = 0
        self.numbers = dict(zip(row_bytes(self.rows[:2]), range(2), strict=True))

    def learn(self, keys: Indices) -> None:
        """Fill the table at these keys, among which are repeats and known ones."""
        asked = np.zeros(len(self.table), np.bool_)
        asked[keys] = True
        wanted = asked.nonzero()[0]
        wanted = wanted[self.table.take(wanted) < 0]
        self._machine.budget.spend(10 + len(self.table) // 4096)
        if len(wanted) <= _FEW_KEYS:
            for key in wanted.tolist():
                self.learn_one(key)
            return
        known = len(self.numbers)
        self._machine.budget.spend(25 + len(wanted) * (32 + self.rows.shape[1]) // 64)
        classes = wanted & ((1 << self.shift) - 1)
        rows = self._machine.move(self.rows.take(wanted >> self.shift, axis=0), classes[:, None])
        found = numbered(row_bytes(rows), self.numbers)
        if len(self.numbers) > known:
            self._make_room()
            self.rows[found] = rows
        self.table[wanted] = found << self.shift

    def learn_one(self, key: int) -> int:
        self._machine.budget.spend(4 + self.rows.shape[1] // 64)
        row = self._machine.move(self.rows[key >> self.shift], key & ((1 << self.shift) - 1))
        known = len(self.numbers)
        number: int = self.numbers.setdefault(row.tobytes(), known)
        if number == known:
            self._make_room()
            self.rows[number] = row
        self.table[key] = number << self.shift
        return number << self.shift

    def _make_room(self) -> None:
        if len(self.numbers) > len(self.rows):
            self._machine.budget.spend(len(self.numbers) << self.shift >> 5)
            more = 2 * len(self.numbers) - len(self.rows)
            self.rows = np.concatenate([self.rows, np.zeros((more, self.rows.shape[1]), np.int32)])
            self.table = np.concatenate([self.table, np.full(more << self.shift, _UNKNOWN, np.int32)])


class _Walk:
    """Gives each node its effect, a run of one depth at a time. A step says which of them are alive."""

    def __init__(self, effects: _Effects, trie: Trie, classes: NDArray[np.uint8]) -> None:
        self._effects, self._parent, self._classes = effects, trie.parent, classes
        self.at = np.zeros(len(classes), np.int32)  # [node] -> effect
        self.at[0] = 1 << effects.shift

    def together(self, first: int, stop: int) -> bytearray:
        effects, before = self._effects, self.at.take(self._parent[first:stop], mode="wrap")
        before += self._classes[first:stop]
        keys = before.astype(np.intp)
        found = effects.table.take(keys, out=self.at[first:stop], mode="wrap")
        unknown = found < 0
        if 4 * (count := np.count_nonzero(unknown)) > len(keys):
            effects.learn(keys)
            effects.table.take(keys, out=found, mode="wrap")
        elif count:
            places = unknown.nonzero()[0]
            effects.learn(keys := keys.take(places))
            found[places] = effects.table.take(keys)
        return bytearray(found != 0)

    def one_by_one(self, first: int, stop: int) -> bytearray:
        effects, at, parent, classes = self._effects, self.at.data, self._parent.data, self._classes.data
        alive = bytearray(stop - first)
        for node in range(first, stop):
            if before := at[parent[node]]:
                effect = effects.table.item(before + classes[node])
                at[node] = effect = effect if effect >= 0 else effects.learn_one(before + classes[node])
                alive[node - first] = effect > 0
        return alive


def _walk(machine: Machine, trie: Trie, node_classes: NDArray[np.uint8], members: Indices) -> Walked:
    effects = _Effects(machine, members)
    walk, first_child = _Walk(effects, trie, node_classes), trie.first_child.data
    first, stop = 1, first_child[1]
    while first < stop:
        machine.budget.spend(10 + (stop - first) // 200)
        alive = walk.together(first, stop) if stop - first > _FEW_NODES else walk.one_by_one(first, stop)
        if 1 not in alive:
            break
        first, stop = first_child[first + alive.find(1)], first_child[first + alive.rfind(1) + 1]
    walk.at[0] = 0  # Tokens that are never text.
    machine.budget.spend(len(trie.node_of_word) // 200)
    shifted = walk.at.take(trie.node_of_word)
    tokens: Indices | slice = slice(len(shifted))
    if 3 * np.count_nonzero(readable := shifted != 0) < len(shifted):
        tokens = readable.nonzero()[0]
        shifted = shifted.take(tokens)
    shifted >>= effects.shift
    return Walked(members, effects.rows[: len(effects.numbers)], tokens, shifted.astype(np.intp))
