"""All that an index stores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tokendex.automaton.automaton import Automaton
from tokendex.index.masks import Masks


class Tables(NamedTuple):
    """No array here is NumPy's: Python makes and indexes its own far sooner."""

    # The first six are the automaton.
    byte_class: bytes  # [256]
    class_count: int
    slots: bytes  # [shape * class_count + byte class] -> a slot from 1 up, or 0 for DEAD
    shapes: memoryview  # [state] -> shape
    first_edges: memoryview  # [state] -> where its slot 1 is in `targets`
    targets: memoryview  # [each state's slots in turn] -> state
    # [state] -> 2 * its mask, plus 1 if it accepts. So 0 marks a state from which no tokens finish a match.
    mask_ids: memoryview
    masks: Masks
    notes: tuple[str, ...]

    def automaton(self) -> Automaton:
        return Automaton(
            np.frombuffer(self.byte_class, np.uint8),
            np.frombuffer(self.slots, np.uint8).reshape(-1, self.class_count),
            np.asarray(self.shapes),
            np.asarray(self.targets),
        )
