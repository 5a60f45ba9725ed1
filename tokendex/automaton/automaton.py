"""The byte automaton."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

DEAD, FINISHED, INITIAL = range(3)

Integers = NDArray[np.integer]


class Automaton(NamedTuple):
    """A deterministic automaton over bytes, in which every state but `DEAD` can reach a match.

    `FINISHED` accepts, and no edge enters or leaves it. States that divide the bytes alike share a shape,
    and each state lists only its distinct targets, so it costs a few bytes however many classes there are.
    """

    byte_class: NDArray[np.uint8]  # [256]
    slots: NDArray[np.uint8]  # [shape, byte class] -> a slot from 1 up, or 0 for DEAD
    shapes: Integers  # [state] -> shape
    targets: Integers  # [each state's slots in turn] -> state

    def degrees(self) -> NDArray[np.uint8]:
        """[state] -> how many slots it has."""
        degrees: NDArray[np.uint8] = self.slots.max(axis=1).take(self.shapes)
        return degrees
