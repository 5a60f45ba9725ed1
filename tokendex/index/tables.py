"""All that an index stores."""

from __future__ import annotations

from typing import NamedTuple

from tokendex.automaton.automaton import Automaton, Integers
from tokendex.index.masks import Masks


class Tables(NamedTuple):
    automaton: Automaton
    masks: Masks
    # [state] -> 2 * its mask, plus 1 if it accepts. So 0 marks a state from which no tokens finish a match.
    mask_ids: Integers
    notes: tuple[str, ...]
