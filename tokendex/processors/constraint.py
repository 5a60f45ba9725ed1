"""What may come next in one generation: an index, with the token budget and the marker on top."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from tokendex.errors import UsageError, whole_number
from tokendex.index import FINISHED, Index, least_tokens, matcher_at, state_after, too_few_tokens
from tokendex.processors import masks
from tokendex.processors.arguments import checked_marker
from tokendex.processors.marker import marker_for
from tokendex.processors.masks import Mask
from tokendex.processors.trail import Trail
from tokendex.tokenizers import token_text

# A place and the number of tokens generated. Before the marker the place is `~n`, where `n` of the marker's
# bytes have been seen. Any other integer is a state of the index, from which the next token begins a trail.
Cursor: TypeAlias = tuple[Trail | int, int]

_MEMO_BYTES = 16 << 20
_ENDLESS = 2**62


class Constraint:
    """A pure function from cursors to masks, so any number of generations and threads can share one."""

    def __init__(self, index: Index, max_new_tokens: int | None, start_after: str | None) -> None:
        if max_new_tokens is not None:
            max_new_tokens = min(whole_number("max_new_tokens", max_new_tokens, least=1), _ENDLESS)
        start_after = checked_marker(start_after)
        self.index = index
        self._arguments = index, max_new_tokens, start_after
        self._budget = max_new_tokens
        self._size, self._mask_words = len(index.vocabulary), token_text(index.vocabulary).mask_words
        # By the digest of its words, or before the marker by the place and the tokens left.
        self._memo: dict[bytes | tuple[int, float], Mask] = {}
        self._preamble = None if start_after is None else _fitting_preamble(start_after, index, self._budget)
        self._first = Trail(index.matcher(max_new_tokens))

    def __reduce__(self) -> tuple[Any, ...]:
        return Constraint, self._arguments

    def __deepcopy__(self, memo: object) -> Constraint:
        return self

    @property
    def reads_prompt(self) -> bool:
        return self._preamble is not None

    def start(self, prompt: NDArray[np.int64]) -> Cursor:
        if self._preamble is None or self._preamble.marker.ends(prompt):
            return self._first, 0
        return ~0, 0

    def step(self, cursor: Cursor, token: int) -> Cursor | None:
        """The cursor after a token, or None if it is forbidden. A finished row takes any padding."""
        place, generated = cursor
        after: Trail | int | None
        if self._preamble is not None and isinstance(place, int) and place < 0:
            limit = self._preamble.limit(~place, self._left(cursor))
            after = self._preamble.step(~place, token, limit) if 0 <= token < self._size else None
        else:
            trail = self._trail(cursor)
            after = trail if trail.matcher.is_finished() else trail.after(token)
        return None if after is None else (after, generated + 1)

    def abandon(self, cursor: Cursor) -> Cursor:
        """Where a forbidden token leads: only EOS is left."""
        return FINISHED, cursor[1] + 1

    def is_complete(self, cursor: Cursor) -> bool:
        place = cursor[0]
        if isinstance(place, int):
            return place >= 0 and self.index.is_accepting(place)
        return place.matcher.is_accepting()

    def mask(self, cursor: Cursor) -> Mask:
        place = cursor[0]
        if self._preamble is not None and isinstance(place, int) and place < 0:
            key = place, self._preamble.limit(~place, self._left(cursor))
            return self._memo.get(key) or self._keep(key, self._preamble.mask(~place, key[1]))
        words = np.empty(self._mask_words, np.int32)
        self._trail(cursor).matcher.fill_bitmask(words)
        # Equal masks are one object, so what they become later is looked up without hashing them again.
        digest = xxh3_128_digest(words.data)
        return self._memo.get(digest) or self._keep(digest, words.tobytes())

    def _left(self, cursor: Cursor) -> int | None:
        return None if self._budget is None else max(self._budget - cursor[1], 0)

    def _trail(self, cursor: Cursor) -> Trail:
        place = cursor[0]
        if not isinstance(place, int):
            return place
        matcher = matcher_at(self.index, place, self._left(cursor))
        # Only a pickle of an earlier release can hold a state whose closing text is too long for the budget.
        # It closes as soon as it can: an EOS here would pass a broken text off as a match.
        matcher = matcher or matcher_at(self.index, place, least_tokens(self.index, place))
        assert matcher is not None
        return Trail(matcher)

    def _keep(self, key: bytes | tuple[int, float], mask: Mask) -> Mask:
        if len(self._memo) * len(mask) > _MEMO_BYTES:
            self._memo = {}
        self._memo[key] = mask
        return mask


def _fitting_preamble(text: str, index: Index, budget: int | None) -> _Preamble:
    for search in False, True:
        preamble = _Preamble(text, index, budget, search)
        if budget is None:
            return preamble
        # A prompt that ends with the marker starts at the index, so both ways in must fit.
        least = max(preamble.least[0], least_tokens(index, index.initial_state, search=search))
        if least <= budget:
            return preamble
    raise too_few_tokens(budget, least, f"{text!r}, ")


class _Preamble:
    """The states before the marker, joined to the index. With no budget, only reachability is counted."""

    def __init__(self, text: str, index: Index, budget: int | None, search: bool) -> None:
        self.marker = marker = marker_for(text, index.vocabulary)
        # [matched] -> for each token that completes the marker and can start a match, the index's state
        self._entries: list[dict[int, int]] = []
        # [matched] -> for the same tokens, the fewest tokens that finish after them
        self._costs: list[NDArray[np.float64]] = []
        self._cost_of: dict[int, int] = {}  # The same by state.
        for leftovers in marker.leftovers:
            reached = {token: state_after(index, rest) for token, rest in leftovers.items()}
            entries = {token: state for token, state in reached.items() if state is not None}
            costs = [0 if budget is None else least_tokens(index, s, search=search) for s in entries.values()]
            self._entries.append(entries)
            self._costs.append(np.array(costs, dtype=np.float64))
            self._cost_of.update(zip(entries.values(), costs, strict=True))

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

    def step(self, matched: int, token: int, limit: float) -> int | None:
        after = int(self.marker.after[matched, token])
        if after != self.marker.found:
            return ~after if self.least[after] < limit else None
        state = self._entries[matched].get(token)
        return state if state is not None and self._cost_of[state] < limit else None

    def limit(self, matched: int, left: int | None) -> float:
        """The tokens left, capped where more would not change the mask."""
        return self._ample[matched] if left is None else min(left, self._ample[matched])

    def mask(self, matched: int, limit: float) -> Mask:
        allowed = (self.least < limit)[self.marker.after[matched]]
        allowed[list(self._entries[matched])] = self._costs[matched] < limit
        return masks.from_flags(allowed)
