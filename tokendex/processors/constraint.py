"""What may come next in one generation: an index, with the token budget and the marker on top."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tokendex.processors import masks
from tokendex.processors.arguments import UsageError, checked_marker, whole_number
from tokendex.processors.marker import marker_for
from tokendex.processors.masks import Mask

if TYPE_CHECKING:
    from tokendex.index import Index

# A state and the number of tokens generated. A state of the index stands for itself; before the
# marker, `~n` says that `n` of the marker's bytes have been seen.
Cursor: TypeAlias = tuple[int, int]

_MEMO_BYTES = 16 << 20


class Constraint:
    """A pure function from cursors to masks, so any number of generations and threads can share one."""

    def __init__(self, index: Index, max_new_tokens: int | None, start_after: str | None) -> None:
        if max_new_tokens is not None:
            max_new_tokens = whole_number("max_new_tokens", max_new_tokens, least=1)
        start_after = checked_marker(start_after)
        self.index = index
        self._arguments = index, max_new_tokens, start_after
        self._budget = max_new_tokens
        self._size = len(index.vocabulary)
        # By the index's mask id, or by the state and the tokens left where those change the mask.
        self._memo: dict[int | tuple[int, float], Mask] = {}
        self._preamble = None if start_after is None else _Preamble(start_after, index, self._budget)
        if max_new_tokens is not None:
            self._check_fit(max_new_tokens)

    def __reduce__(self) -> tuple[Any, ...]:
        return Constraint, self._arguments

    def __deepcopy__(self, memo: object) -> Constraint:
        return self

    @property
    def reads_prompt(self) -> bool:
        return self._preamble is not None

    def start(self, prompt: NDArray[np.int64]) -> Cursor:
        if self._preamble is None or self._preamble.marker.ends(prompt):
            return self.index.initial_state, 0
        return ~0, 0

    def step(self, cursor: Cursor, token: int) -> Cursor | None:
        """The cursor after a token, or None if it is forbidden. A finished row takes any padding."""
        state, generated = cursor
        if state == self.index._final_state:
            return state, generated + 1
        if not 0 <= token < self._size:
            return None
        if self._preamble is not None and state < 0:
            after = self._preamble.step(~state, token)
        else:
            after = self.index.next_state(state, token)
        if after is None or (self._budget is not None and self._least(after) >= self._budget - generated):
            return None
        return after, generated + 1

    def abandon(self, cursor: Cursor) -> Cursor:
        """Where a forbidden token leads: only EOS is left."""
        return self.index._final_state, cursor[1] + 1

    def is_complete(self, cursor: Cursor) -> bool:
        return cursor[0] >= 0 and self.index.is_accepting(cursor[0])

    def mask(self, cursor: Cursor) -> Mask:
        state, generated = cursor
        left = None if self._budget is None else self._budget - generated
        if self._preamble is not None and state < 0:
            limit = self._preamble.limit(~state, left)
            return self._memo.get((state, limit)) or self._keep(
                (state, limit), self._preamble.mask(~state, limit)
            )
        if left is not None and state != self.index._final_state:
            words = self.index._deadlines.mask(state, left)
            if words is not None:
                return self._memo.get((state, left)) or self._keep((state, left), masks.from_words(words))
        mask_id = self.index._mask_id(state)
        return self._memo.get(mask_id) or self._keep(
            mask_id, masks.from_words(self.index._mask_words(mask_id))
        )

    def _keep(self, key: int | tuple[int, float], mask: Mask) -> Mask:
        if len(self._memo) * len(mask) > _MEMO_BYTES:
            self._memo = {}
        self._memo[key] = mask
        return mask

    def _least(self, state: int) -> float:
        """The fewest tokens that finish from here, EOS included."""
        if self._preamble is not None and state < 0:
            return float(self._preamble.least[~state])
        return 0 if state == self.index._final_state else self.index._deadlines.least_tokens(state)

    def _check_fit(self, budget: int) -> None:
        least = self._least(self.index.initial_state)
        what = "the shortest match and its EOS"
        if self._preamble is not None:
            # A prompt that ends with the marker starts at the index, so both ways in must fit.
            least = max(least, self._least(~0))
            what = f"{self._preamble.marker.text!r}, {what}"
        if least > budget:
            raise UsageError(
                f"max_new_tokens={budget} is too few: {what} take {least:.0f} tokens. "
                f"Pass max_new_tokens={least:.0f} or more."
            )


class _Preamble:
    """The states before the marker, joined to the index. With no budget, only reachability is counted."""

    def __init__(self, text: str, index: Index, budget: int | None) -> None:
        self.marker = marker = marker_for(text, index.vocabulary)
        # [matched] -> for each token that completes the marker and can start a match, the index's state
        self._entries: list[dict[int, int]] = []
        # [matched] -> for the same tokens, the fewest tokens that finish after them
        self._costs: list[NDArray[np.float64]] = []
        for leftovers in marker.leftovers:
            reached = {token: index._advance(index.initial_state, rest) for token, rest in leftovers.items()}
            entries = {token: state for token, state in reached.items() if state is not None}
            costs = [0 if budget is None else index._deadlines.least_tokens(s) for s in entries.values()]
            self._entries.append(entries)
            self._costs.append(np.array(costs, dtype=np.float64))

        # [matched] -> the fewest tokens that finish; infinite at `found` and `forbidden`
        self.least = np.full(marker.forbidden + 1, np.inf)
        self.least[: marker.found] = [1 + costs.min(initial=np.inf) for costs in self._costs]
        targets = [np.flatnonzero(np.bincount(row)) for row in marker.after]
        before = None
        while before != (before := self.least.tolist()):
            for matched in reversed(range(marker.found)):
                self.least[matched] = min(self.least[matched], 1 + self.least[targets[matched]].min())
        if self.least[0] == np.inf:
            raise UsageError(
                f"This vocabulary cannot spell start_after={text!r} and then a match. "
                "Pass a marker that the model can generate."
            )
        finite = self.least[np.isfinite(self.least)].max()
        self._ample = [float(costs.max(initial=finite)) + 1 for costs in self._costs]

    def step(self, matched: int, token: int) -> int | None:
        after = int(self.marker.after[matched, token])
        if after == self.marker.found:
            return self._entries[matched].get(token)
        return None if self.least[after] == np.inf else ~after

    def limit(self, matched: int, left: int | None) -> float:
        """The tokens left, capped where more would not change the mask."""
        return self._ample[matched] if left is None else min(left, self._ample[matched])

    def mask(self, matched: int, limit: float) -> Mask:
        allowed = (self.least < limit)[self.marker.after[matched]]
        allowed[list(self._entries[matched])] = self._costs[matched] < limit
        return masks.from_flags(allowed)
