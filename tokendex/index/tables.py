"""All that an index stores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tokendex.automaton.automaton import Automaton
from tokendex.index.masks import Masks


class Tables(NamedTuple):
    """No array here is NumPy's: Python makes and indexes its own far sooner."""

    byte_class: bytes  # [256]
    classes: int
    slots: bytes  # [shape * classes + byte class] -> a slot from 1 up, or 0 for DEAD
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
            np.frombuffer(self.slots, np.uint8).reshape(-1, self.classes),
            np.asarray(self.shapes),
            np.asarray(self.targets),
        )
