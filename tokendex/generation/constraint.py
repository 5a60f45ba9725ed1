"""What a generation must keep to: an index, with the token budgets and the preamble on top."""

from __future__ import annotations

from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from tokendex.errors import whole_number
from tokendex.generation import masks
from tokendex.generation.arguments import checked_marker, checked_switch, require_marker
from tokendex.generation.masks import Mask
from tokendex.generation.preamble import Preamble, Room, fitting_preamble, state_at
from tokendex.index import ENDLESS, Index, Matcher, checked_budget, fill_without_budget, matcher_at
from tokendex.tokenizers import token_table

_MEMO_BYTES = 16 << 20
# Few answers need more spare tokens than this, and a model that is given many needs them for its thought.
_LONG_ANSWER = 512


def thinking_share(spare: int) -> int:
    """How many of a budget's spare tokens a thought may take, so that its answer has a fair share."""
    return spare - max(min(-(-spare // 2), _LONG_ANSWER), spare // 4)


class Constraint:
    """It never changes, so any number of generations and threads can share one, and with it their masks."""

    def __init__(
        self,
        index: Index,
        max_new_tokens: int | None = None,
        start_after: str | None = None,
        max_thinking_tokens: int | None = None,
        blank_lines: bool = False,
        leading_space: bool = False,
    ) -> None:
        """`leading_space` is for an index whose matches begin with no white space, as JSON's do."""
        max_new_tokens = checked_budget(max_new_tokens)
        if max_thinking_tokens is not None:
            max_thinking_tokens = whole_number("max_thinking_tokens", max_thinking_tokens, least=0)
        start_after, blank_lines = checked_marker(start_after), checked_switch("blank_lines", blank_lines)
        require_marker(start_after, blank_lines, max_thinking_tokens)
        self.index, self.eos_token_ids = index, index.vocabulary.eos_token_ids
        self.max_new_tokens, self.max_thinking_tokens = max_new_tokens, max_thinking_tokens
        self.has_budget = max_new_tokens is not None or max_thinking_tokens is not None
        self._arguments = index, max_new_tokens, start_after, max_thinking_tokens, blank_lines, leading_space
        self._mask_words = token_table(index.vocabulary).mask_words
        # By the digest of its words or, in the preamble, by the place, the room and the matcher's own mask.
        self._memo: dict[bytes | tuple[int, Room, Mask | None], Mask] = {}
        self._thinking_budget = max_thinking_tokens
        self.preamble: Preamble | None = None
        if start_after is None and not leading_space:
            self._first = index.matcher(max_new_tokens)
            return
        self.preamble = fitting_preamble(index, start_after, blank_lines, leading_space, max_new_tokens)
        if start_after is not None and max_new_tokens is not None and max_thinking_tokens is None:
            self._thinking_budget = thinking_share(max_new_tokens - int(self.preamble.least[0]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Constraint, self._arguments

    def __deepcopy__(self, memo: object) -> Constraint:
        return self

    def is_thinking(self, place: int) -> bool:
        return self.preamble is not None and self.preamble.is_thinking(place)

    def matcher(self, place: int, taken: int) -> Matcher | None:
        """A new one for a place that so many tokens led to.

        None in a thought, and where the match fits the budget only by a token that begins with white space.
        """
        if self.preamble is None and not taken:
            return self._first.copy()
        if self.is_thinking(place):
            return None
        left = self.max_new_tokens and max(self.max_new_tokens - taken, 0)
        return matcher_at(self.index, state_at(self.index, place), left)

    def preamble_step(self, place: int, taken: int, token: int) -> int | None:
        """The place after a token that the preamble takes. None leaves it to the matcher, if any."""
        assert self.preamble
        return self.preamble.step(place, token, self._room(self.preamble, place, taken))

    def preamble_mask(self, place: int, taken: int, matcher: Matcher | None, is_free: bool) -> Mask:
        """`is_free` leaves out the budgets."""
        preamble = self.preamble
        assert preamble
        room = preamble.room(place, ENDLESS, False) if is_free else self._room(preamble, place, taken)
        if is_free and not preamble.is_thinking(place):
            matcher = self.index.matcher()
        beside = self.matcher_mask(matcher, is_free) if matcher else None
        if mask := self._memo.get((place, room, beside)):
            return mask
        allowed = preamble.allowed(place, room)
        if beside:
            allowed |= masks.to_flags(beside, len(allowed))
        return self._keep((place, room, beside), masks.from_flags(allowed))

    def matcher_mask(self, matcher: Matcher, is_free: bool) -> Mask:
        words = np.empty(self._mask_words, np.int32)
        if is_free:
            fill_without_budget(matcher, words)
        else:
            matcher.fill_bitmask(words)
        # Equal masks are one object, so what they become later is looked up without hashing them again.
        digest = xxh3_128_digest(words.data)
        return self._memo.get(digest) or self._keep(digest, words.tobytes())

    def _room(self, preamble: Preamble, place: int, taken: int) -> Room:
        is_overdue = self._thinking_budget is not None and taken >= self._thinking_budget
        return preamble.room(place, (self.max_new_tokens or ENDLESS) - taken, is_overdue)

    def _keep(self, key: bytes | tuple[int, Room, Mask | None], mask: Mask) -> Mask:
        if len(self._memo) * len(mask) > _MEMO_BYTES:
            self._memo = {}
        self._memo[key] = mask
        return mask
