"""How much of a draft is worth its positions. That never follows a clock or an earlier call."""

from __future__ import annotations

import itertools
import math
import operator
from collections import deque
from collections.abc import Callable, Sequence

from tokendex.index import Draft

# The drafter's chances are for models in general. They weigh as much as so many of this call's own tokens.
_PRIOR = 2.0
_FADING = 0.9  # A text moves on, from a free string to its keys and back.
_SURE = 0.7  # A model may go along with every key and with no copied phrase, so the two are counted apart.


class Record:
    """How often one row's drafts came true. A draft that was too dear to check is judged too, for free."""

    def __init__(self) -> None:
        self._kept, self._expected = [0.0, 0.0], [0.0, 0.0]  # For the unsure tokens, and for the sure.
        self._open: deque[tuple[int, float]] = deque()  # Each token with its chance, given those before it.

    def chances(self, draft: Draft) -> list[float]:
        """For each token, that this model keeps it and all before it."""
        steps = list(map(operator.truediv, draft.chances, [1.0, *draft.chances]))
        self._open = deque(zip(draft.tokens, steps, strict=True))
        scales = [
            (_PRIOR + kept) / (_PRIOR + due) for kept, due in zip(self._kept, self._expected, strict=True)
        ]
        return list(
            itertools.accumulate((min(step * scales[step >= _SURE], 1) for step in steps), operator.mul)
        )

    def judge(self, token: int) -> None:
        if not self._open:
            return
        drafted, chance = self._open.popleft()
        kind = chance >= _SURE
        self._kept[kind] = _FADING * self._kept[kind] + (token == drafted)
        self._expected[kind] = _FADING * self._expected[kind] + chance
        if token != drafted:
            self._open.clear()


def best_width(rows: Sequence[tuple[int, Sequence[float]]], cost: Callable[[int], float]) -> int:
    """The positions for each row that give the most tokens for their cost.

    A row is the number of its tokens that the cache lacks, and its draft's chances. The cache grows only as
    far as every row gets. A row that gets further keeps its tokens, but they take positions again in the next
    pass, and its lead is lost if that pass is narrow. So a lead counts for half.
    """
    best, best_rate, gain = 1, 0.0, 0.0
    reached = [[1.0] * known + list(chances) for known, chances in rows]
    for place, column in enumerate(itertools.zip_longest(*reached, fillvalue=0.0)):
        fresh = sum(chance for chance, (known, _) in zip(column, rows, strict=True) if place >= known - 1)
        gain += (math.prod(column) + fresh / len(rows)) / 2
        if (rate := gain / cost(place + 1)) > best_rate:
            best, best_rate = place + 1, rate
    return best
