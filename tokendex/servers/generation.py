"""A request's generation in a server, which tells us its budget only after the compile."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tokendex.errors import LimitError
from tokendex.generation import Constraint, Generation


class Compiled(NamedTuple):
    constraint: Constraint  # With no budget.
    least_budget: int | None  # None where the operator wants no budget.


class ServedGeneration(Generation):
    """It has only the answer's tokens: the server keeps a thought from it."""

    def __init__(self, compiled: Compiled) -> None:
        Generation.__init__(self, compiled.constraint)
        self.compiled = compiled

    def begin(self, tokens_left: int, sampled: Sequence[int] = ()) -> None:
        """Set the budget, before the first token. `sampled` are first tokens that no mask has steered.

        A budget below the least would start a search of seconds, on the batch's thread. There is then none.
        Nor is one token a budget: a prefill server is given that, and another server writes the rest.
        """
        free, least = self.compiled
        if least is None:
            return
        if tokens_left >= max(least, 2):
            with contextlib.suppress(LimitError):
                self._restart(Constraint(free.index, tokens_left))
                if self.validate(sampled) == len(sampled):
                    return
        self._restart(free)

    def is_cut(self, ends: Iterable[int] = (0,)) -> bool:
        """An output that ended within its thought has no answer to cut."""
        return self.taken > 0 and super().is_cut(ends)

    def _restart(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self.resume(constraint.index.initial_state, 0)
