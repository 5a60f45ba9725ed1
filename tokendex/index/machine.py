"""An automaton laid out to move many states at once."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import Automaton
from tokendex.automaton.limits import Budget
from tokendex.index.arrays import Flags, Indices, offsets_of

_MOST_CELLS = 1 << 20  # Of a full table.
_CELLS_PER_CALL = 1500  # So many are made in the time that a table saves each call.


class Machine:
    def __init__(self, automaton: Automaton, budget: Budget) -> None:
        self.budget = budget
        self.byte_class = automaton.byte_class.astype(np.intp)
        self.classes = automaton.slots.shape[1]
        self.size = len(automaton.shapes)
        self.shapes = automaton.shapes.astype(np.intp)  # [state]
        self.slot_of_byte = automaton.slots.take(automaton.byte_class, axis=1)  # [shape, byte]
        self.degrees = automaton.degrees().astype(np.intp)  # [state]
        self.first_edge = offsets_of(self.degrees)  # [state + 1]
        self.targets = automaton.targets.astype(np.int32, copy=False)  # [edge]
        cells = (self.slot_of_byte != 0).ravel().nonzero()[0]
        self.open_bytes = cells & 255  # The bytes that lead anywhere, of each shape in turn.
        self.width = np.bincount(cells >> 8, minlength=len(self.slot_of_byte))  # [shape] -> their number
        self.first_open = offsets_of(self.width)  # [shape + 1]
        # [shape] -> whether its states are inside a character, and so read continuation bytes only
        self.is_inside: Flags = self.slot_of_byte[:, 0x80:0xC0].max(axis=1) > 0
        budget.spend(100 + len(self.targets) // 64 + 2 * len(self.width))

        # Each state's targets after a DEAD for slot 0.
        self._first = self.first_edge[:-1] + np.arange(self.size)
        self._targets = np.zeros(len(self.targets) + self.size, np.int32)
        self._targets[self.sources() + np.arange(1, len(self.targets) + 1)] = self.targets
        self._slots, self._row = automaton.slots.ravel(), self.shapes * self.classes
        self._table: NDArray[np.int32] | None = None  # [byte class, state] -> state
        self._moves_to_table = self.size * self.classes

    def sources(self) -> Indices:
        """[edge] -> the state that it leaves."""
        return np.arange(self.size).repeat(self.degrees)

    def move(self, states: NDArray[np.int32], classes: Indices | int) -> NDArray[np.int32]:
        """Where each state goes on its byte class. A full table is made once it would have paid off."""
        if self._table is not None:
            if isinstance(classes, int):
                column: NDArray[np.int32] = self._table[classes]
                return column.take(states)
            return self._table.take(states + (classes * self.size).astype(np.int32))
        self._moves_to_table -= states.size + _CELLS_PER_CALL
        if self._moves_to_table < 0 and self.size * self.classes <= _MOST_CELLS:
            slots = self._slots.reshape(-1, self.classes).T.take(self.shapes, axis=1)
            self._table = self._targets.take(slots + self._first)
        at = states.astype(np.intp)
        edges: Indices = self._first.take(at) + self._slots.take(self._row.take(at) + classes)
        return self._targets.take(edges)

    def widest_targets(self) -> Indices:
        """[state] -> the state that most of its bytes lead to, DEAD aside if it can be."""
        widths = self._per_slot(np.ones(256, np.bool_))
        widths[:, 0] = 0
        edges: Indices = self._first + widths.argmax(axis=1).take(self.shapes)
        return self._targets.take(edges).astype(np.intp)

    def _per_slot(self, chosen: Flags) -> NDArray[Any]:
        """[shape, slot] -> how many of the chosen bytes take it."""
        slots = self._slots.reshape(-1, self.classes)
        width = int(slots.max()) + 2
        cells = slots + width * np.arange(len(slots))[:, None]
        of_classes = np.bincount(self.byte_class, chosen, self.classes)[None].repeat(len(slots), axis=0)
        return np.bincount(cells.ravel(), of_classes.ravel(), width * len(slots)).reshape(-1, width)

    def edges_reading(self, chosen: Flags) -> Flags:
        """[edge] -> whether it reads one of the chosen bytes."""
        of_slot = self._per_slot(chosen)[:, 1:] > 0
        shifts: Indices = (self.shapes * of_slot.shape[1] - self.first_edge[:-1]).repeat(self.degrees)
        shifts += np.arange(len(self.targets))
        return of_slot.ravel().take(shifts)
