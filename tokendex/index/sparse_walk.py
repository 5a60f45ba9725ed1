"""Walk a trie from many states that each reach little of it, as the states inside a key or a number do."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import DEAD
from tokendex.index.arrays import NO_INDICES, Flags, Indices, spread
from tokendex.index.machine import Machine
from tokendex.tokenizers.trie import Trie

_BATCH = 2048
# A start that has more than `_WIDE` steps to try at one depth is given up, once such starts together cost
# more than a walk of effects does.
_WIDE, _WORTH_EFFECTS = 300, 30_000
_FIRST_WEIGHTS = 8, 2, 2  # A step at one of the first depths stands for the many that follow it.
_STEPS_PER_WORK = 32


@dataclass(frozen=True, slots=True)
class Reached:
    """The words that end in different states from a start and from its twin."""

    starts: Indices  # [row] -> a position among the starts
    words: Indices  # [row]
    ends: NDArray[np.int32]  # [row] -> state
    twin_ends: NDArray[np.int32]  # [row] -> state
    given_up: Flags  # [start] -> whether it reaches too much. Such a start has no rows.


def walk_sparsely(machine: Machine, trie: Trie, starts: Indices, twins: Indices | None = None) -> Reached:
    """With no twins, every twin is `DEAD`, and the rows are all the words that the starts can read."""
    given_up = np.zeros(len(starts), np.bool_)
    parts = [(NO_INDICES, NO_INDICES, np.zeros(0, np.int32), np.zeros(0, np.int32))]
    walk = _Walk(machine, trie, given_up)
    for first in range(0, len(starts), _BATCH):
        batch = slice(first, first + _BATCH)
        parts += walk.levels(first, starts[batch], None if twins is None else twins[batch])
    owners, nodes, ends, twin_ends = map(np.concatenate, zip(*parts, strict=True))
    positions, rows = spread(
        trie.first_word.take(nodes), trie.word_count.take(nodes) * ~given_up.take(owners)
    )
    return Reached(owners[rows], trie.words.take(positions), ends[rows], twin_ends[rows], given_up)


class _Walk:
    def __init__(self, machine: Machine, trie: Trie, given_up: Flags) -> None:
        self._machine, self._trie, self._given_up = machine, trie, given_up
        self._worth_effects = _WORTH_EFFECTS

    def levels(
        self, first: int, starts: Indices, twins: Indices | None
    ) -> Iterator[tuple[Indices, Indices, NDArray[np.int32], NDArray[np.int32]]]:
        """For each depth: the start, the node and the two states of each path on which those still differ."""
        machine, trie = self._machine, self._trie
        owners, nodes = np.arange(len(starts)), np.zeros(len(starts), np.intp)
        states = starts.astype(np.int32)
        others = np.zeros_like(states) if twins is None else twins.astype(np.int32)
        weights = chain(_FIRST_WEIGHTS, repeat(1))
        while len(nodes):
            counts = trie.child_count.take(nodes)
            by_state = None
            if twins is None and nodes[0] < len(trie.child_table):
                shapes = machine.shapes.take(states)
                widths = machine.width.take(shapes)
                by_state = (widths < counts) & (nodes < len(trie.child_table))
                np.minimum(counts, widths, out=counts, where=by_state)
            self._give_up_wide(first, owners, counts, next(weights))
            if by_state is None:
                children, rows = spread(trie.first_child.take(nodes), counts)
            else:  # Where the state has fewer bytes than the node has children, try the bytes.
                children, rows = spread(trie.first_child.take(nodes), counts * ~by_state)
                places, more_rows = spread(machine.first_open.take(shapes), counts * by_state)
                more = trie.child_table.ravel().take(
                    nodes.take(more_rows) << 8 | machine.open_bytes.take(places)
                )
                exist = more.nonzero()[0]
                children = np.concatenate([children, more.take(exist)])
                rows = np.concatenate([rows, more_rows.take(exist)])
            classes = machine.byte_class.take(trie.byte.take(children))
            states = machine.move(states.take(rows), classes)
            if twins is None:
                differ = (states != DEAD).nonzero()[0]
                others = np.zeros(len(differ), np.int32)
            else:
                others = machine.move(others.take(rows), classes)
                differ = (states != others).nonzero()[0]
                others = others.take(differ)
            owners, nodes, states = owners.take(rows.take(differ)), children.take(differ), states.take(differ)
            yield owners + first, nodes, states, others

    def _give_up_wide(self, first: int, owners: Indices, counts: Indices, weight: int) -> None:
        total = int(counts.sum())
        if total * weight > max(self._worth_effects, _WIDE):
            steps = np.bincount(owners, counts)
            wide = steps * weight > _WIDE
            if (saved := int(steps[wide].sum())) * weight > self._worth_effects:
                self._given_up[first : first + len(wide)] |= wide
                counts *= ~wide.take(owners)
                total -= saved
                self._worth_effects = 0  # That walk is now due, and has room for more.
        self._machine.budget.spend(40 + (total + 2 * len(owners)) // _STEPS_PER_WORK)
