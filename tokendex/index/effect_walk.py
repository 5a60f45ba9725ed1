"""Walk the whole trie once for a group of states that each reach much of it, as those inside a string do.

A node's *effect* is the row of states that its bytes lead to, one for each start. Few effects are distinct,
so a table of (effect, byte class) -> effect makes a depth of the trie cost one gather.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokendex.index.arrays import Indices, distinct, row_bytes
from tokendex.index.machine import Machine
from tokendex.tokenizers.trie import Trie

# The distinctions that states make multiply in a group's effects, and each walk has a fixed cost. States of
# one shape make the same distinctions, so they stay together.
_MOST_MEMBERS = 512
_UNKNOWN = -1


@dataclass(frozen=True, slots=True)
class Walked:
    members: Indices  # [member] -> state
    effects: NDArray[np.int32]  # [effect, member] -> state
    tokens: Indices | slice  # At least those that some member can read.
    effect_of: NDArray[np.int32]  # [position in `tokens`] -> effect


def walk_effects(machine: Machine, trie: Trie, starts: Indices) -> Iterator[Walked]:
    if not len(starts):
        return
    node_classes = np.frombuffer(trie.byte.tobytes().translate(machine.byte_class.tobytes()), np.uint8)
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
        self.shift = (machine.classes - 1).bit_length()
        self.rows = np.zeros((64, len(starts)), np.int32)
        self.rows[1] = starts
        self.table = np.full(len(self.rows) << self.shift, _UNKNOWN, np.int32)
        self.table[: 1 << self.shift] = 0
        self.numbers = dict(zip(row_bytes(self.rows[:2]), range(2), strict=True))

    def learn(self, keys: NDArray[np.int32]) -> None:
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


def _walk(machine: Machine, trie: Trie, node_classes: NDArray[np.uint8], members: Indices) -> Walked:
    effects, first_child = _Effects(machine, members), trie.first_child.data
    at = np.zeros(len(node_classes), np.int32)  # [node] -> effect
    at[0] = 1 << effects.shift
    first, stop = 1, first_child[1]
    while first < stop:
        machine.budget.spend(10 + (stop - first) // 200)
        keys = at.take(trie.parent[first:stop])
        keys += node_classes[first:stop]
        found = effects.table.take(keys, out=at[first:stop], mode="wrap")
        if found[found.argmin()] < 0:
            unknown = (found < 0).nonzero()[0]
            keys = keys.take(unknown)
            effects.learn(distinct(keys))
            found[unknown] = effects.table.take(keys)
        alive = found.astype(np.bool_).tobytes()
        if 1 not in alive:
            break
        first, stop = first_child[first + alive.find(1)], first_child[first + alive.rfind(1) + 1]
    at[0] = 0  # Tokens that are never text.
    machine.budget.spend(len(trie.node_of_word) // 200)
    effect_of = at.take(trie.node_of_word)
    tokens: Indices | slice = slice(len(effect_of))
    if 3 * np.count_nonzero(effect_of) < len(effect_of):
        tokens = (effect_of != 0).nonzero()[0]
        effect_of = effect_of.take(tokens)
    effect_of >>= effects.shift
    return Walked(members, effects.rows[: len(effects.numbers)], tokens, effect_of)
