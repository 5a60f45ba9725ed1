"""An automaton laid out to move many states at once."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import Automaton
from tokendex.automaton.limits import Budget
from tokendex.index.arrays import Flags, Indices, offsets_of

_MOST_DENSE_CELLS = 1 << 19  # A full table this small is made sooner than it is missed.


class Machine:
    def __init__(self, automaton: Automaton, budget: Budget) -> None:
        self.budget = budget
        self.byte_class = automaton.byte_class
        self.classes = automaton.slots.shape[1]
        self.size = len(automaton.shapes)
        self.shapes = automaton.shapes.astype(np.intp)  # [state]
        self.slot_of_byte = automaton.slots.take(automaton.byte_class, axis=1)  # [shape, byte]
        self.degrees = automaton.degrees().astype(np.intp)  # [state]
        self.first_edge = offsets_of(self.degrees)  # [state + 1]
        self.targets = automaton.targets.astype(np.int32, copy=False)  # [edge]
        shapes, bytes_ = np.nonzero(self.slot_of_byte)
        self.open_bytes = bytes_.astype(np.uint8)  # The bytes that lead anywhere, of each shape in turn.
        self.width = np.bincount(shapes, minlength=len(self.slot_of_byte))  # [shape] -> how many those are
        self.first_open = offsets_of(self.width)  # [shape + 1]
        # [shape] -> whether its states are inside a character, and so read continuation bytes only
        self.is_inside: Flags = self.slot_of_byte[:, 0x80:0xC0].max(axis=1) > 0
        budget.spend(100 + len(self.targets) // 64 + 2 * len(self.width))

        # Each state's targets after a DEAD for slot 0.
        self._first = self.first_edge[:-1] + np.arange(self.size)
        self._targets = np.zeros(len(self.targets) + self.size, np.int32)
        self._targets[self.sources() + np.arange(1, len(self.targets) + 1)] = self.targets
        self._slots, self._row = automaton.slots.ravel(), self.shapes * self.classes
        self._dense: NDArray[np.int32] | None = None
        if self.size * self.classes <= _MOST_DENSE_CELLS:
            self._dense = self._targets.take(self._first[:, None] + automaton.slots[self.shapes]).ravel()

    def sources(self) -> Indices:
        """[edge] -> the state that it leaves."""
        return np.arange(self.size).repeat(self.degrees)

    def move(self, states: NDArray[np.int32], classes: NDArray[Any]) -> NDArray[np.int32]:
        if self._dense is not None:
            cells: Indices = np.multiply(states, self.classes, dtype=np.intp)
            cells += classes
            return self._dense.take(cells)
        at = states.astype(np.intp)
        edges: Indices = self._first.take(at) + self._slots.take(self._row.take(at) + classes)
        return self._targets.take(edges)

    def bytes_per_slot(self, among: Flags) -> Indices:
        """[shape, slot - 1] -> how many of the chosen bytes take that slot."""
        slots = int(self.slot_of_byte.max()) + 2
        cells = self.slot_of_byte[:, among] + slots * np.arange(len(self.width))[:, None]
        return np.bincount(cells.ravel(), minlength=slots * len(self.width)).reshape(-1, slots)[:, 1:]

    def per_edge(self, of_slot: NDArray[Any]) -> NDArray[Any]:
        """Spread a table of [shape, slot - 1] over the edges."""
        shifts: Indices = (self.shapes * of_slot.shape[1] - self.first_edge[:-1]).repeat(self.degrees)
        shifts += np.arange(len(self.targets))
        return of_slot.ravel().take(shifts)
