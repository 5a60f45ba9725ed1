"""What may come next in one generation: an index, with the token budgets and the marker on top."""

from __future__ import annotations

import functools
import logging
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from tokendex.errors import LimitError, UsageError, whole_number
from tokendex.index import ENDLESS, FINISHED, Index, checked_budget, least_tokens, matcher_at
from tokendex.processors import masks
from tokendex.processors.arguments import checked_marker, checked_switch
from tokendex.processors.constraint.preamble import Preamble, Room, fitting_preamble, state_at
from tokendex.processors.constraint.trail import Trail
from tokendex.processors.masks import Mask
from tokendex.tokenizers import token_text

# A place and the number of tokens generated. A negative integer is a place of the preamble, and any other a
# state of the index, from which the next token begins a trail. A text is the message of a step's LimitError.
Cursor: TypeAlias = tuple[Trail | int | str, int]

_MEMO_BYTES = 16 << 20


@dataclass(frozen=True)
class Cut:
    """Which parts of an output had too few tokens. It is true if either had."""

    thought: bool
    answer: bool

    def __bool__(self) -> bool:
        return self.thought or self.answer


class Constraint:
    """A pure function from cursors to masks, so any number of generations and threads can share one."""

    def __init__(
        self,
        index: Index,
        max_new_tokens: int | None,
        start_after: str | None,
        max_thinking_tokens: int | None = None,
        blank_lines: bool = False,
    ) -> None:
        max_new_tokens = checked_budget(max_new_tokens)
        if max_thinking_tokens is not None:
            max_thinking_tokens = whole_number("max_thinking_tokens", max_thinking_tokens, least=0)
        start_after, blank_lines = checked_marker(start_after), checked_switch("blank_lines", blank_lines)
        if start_after is None and (blank_lines or max_thinking_tokens is not None):
            raise UsageError(
                f"{'blank_lines' if blank_lines else 'max_thinking_tokens'} needs the marker that ends the "
                'thought. Pass one, such as start_after="</think>".'
            )
        self.index = index
        self._arguments = index, max_new_tokens, start_after, max_thinking_tokens, blank_lines
        self._budget, self._thinking_budget = max_new_tokens, max_thinking_tokens
        self._size, self._mask_words = len(index.vocabulary), token_text(index.vocabulary).mask_words
        # By the digest of its words or, in the preamble, by the place, the room and the index's own mask.
        self._memo: dict[bytes | tuple[int, Room, Mask | None], Mask] = {}
        self._preamble = None
        if start_after is not None:
            self._preamble = fitting_preamble(start_after, index, blank_lines, max_new_tokens)
        self._first = Trail(index.matcher(max_new_tokens))

    def __reduce__(self) -> tuple[Any, ...]:
        return Constraint, self._arguments

    def __deepcopy__(self, memo: object) -> Constraint:
        return self

    @property
    def reads_prompt(self) -> bool:
        return self._preamble is not None

    def start(self, prompt: NDArray[np.int64]) -> Cursor:
        if self._preamble is None:
            return self._first, 0
        return self._preamble.after_marker if self._preamble.marker.ends(prompt) else ~0, 0

    def step(self, cursor: Cursor, token: int) -> Cursor | None:
        """The cursor after a token, or None if it is forbidden. A finished row takes any padding."""
        place, generated = cursor
        if isinstance(place, str):
            return None
        if self._preamble is not None and isinstance(place, int) and place < 0:
            to = self._preamble.step(place, token, self._room(self._preamble, place, generated))
            if to is not None:
                return to, generated + 1
            if self._preamble.is_thinking(place):
                return None
        trail = self._trail(place, generated)
        try:
            after = trail if trail.matcher.is_finished() else trail.after(token)
        except LimitError as error:
            # `mask` raises it, once the sequence is remembered. llama.cpp goes on after an error, and an
            # unknown sequence would begin a second match.
            return str(error), generated + 1
        return None if after is None else (after, generated + 1)

    def abandon(self, cursor: Cursor) -> Cursor:
        """Where a forbidden token leads: only EOS is left."""
        return FINISHED, cursor[1] + 1

    def is_complete(self, cursor: Cursor) -> bool:
        """Whether an EOS may come next. It may also be the end of a literal."""
        ends = (self.step(cursor, eos) for eos in self.index.vocabulary.eos_token_ids)
        return any(end is not None and isinstance(end[0], Trail) for end in ends)

    def mask(self, cursor: Cursor) -> Mask:
        place, generated = cursor
        if isinstance(place, str):
            raise LimitError(place)
        if self._preamble is not None and isinstance(place, int) and place < 0:
            return self._preamble_mask(self._preamble, place, generated)
        return self._index_mask(place, generated)

    def cut(self, prompt: NDArray[np.int64], output: list[int]) -> Cut:
        """Follow a generation again. What comes after its EOS, or after a forbidden token, is padding."""
        cursor, thought = self.start(prompt), False
        for token in output:
            place, generated = cursor
            if self._preamble is not None and isinstance(place, int) and place < 0:
                thought |= self._preamble.cuts_thought(place, self._room(self._preamble, place, generated))
            if (after := self.step(cursor, token)) is None:
                break
            cursor = after
        place = cursor[0]
        if self._preamble is not None and isinstance(place, int) and place < 0:
            thought |= self._preamble.is_thinking(place)
        was_steered = isinstance(place, Trail) and place.matcher.was_cut()
        return Cut(thought, was_steered or not self.is_complete(cursor))

    def _preamble_mask(self, preamble: Preamble, place: int, generated: int) -> Mask:
        room = self._room(preamble, place, generated)
        beside = None if preamble.is_thinking(place) else self._index_mask(place, generated)
        if (mask := self._memo.get((place, room, beside))) is not None:
            return mask
        if self._thinking_budget is None and preamble.cuts_thought(place, room):
            _warn_of_no_room()
        allowed = preamble.allowed(place, room)
        if beside is not None:
            allowed |= masks.to_flags(beside, self._size)
        return self._keep((place, room, beside), masks.from_flags(allowed))

    def _index_mask(self, place: Trail | int, generated: int) -> Mask:
        words = np.empty(self._mask_words, np.int32)
        self._trail(place, generated).matcher.fill_bitmask(words)
        # Equal masks are one object, so what they become later is looked up without hashing them again.
        digest = xxh3_128_digest(words.data)
        return self._memo.get(digest) or self._keep(digest, words.tobytes())

    def _room(self, preamble: Preamble, place: int, generated: int) -> Room:
        is_overdue = self._thinking_budget is not None and generated >= self._thinking_budget
        return preamble.room(place, (self._budget or ENDLESS) - generated, is_overdue)

    def _trail(self, place: Trail | int, generated: int) -> Trail:
        if not isinstance(place, int):
            return place
        state = state_at(self.index, place)
        matcher = matcher_at(self.index, state, self._budget and max(self._budget - generated, 0))
        # Only a pickle of an earlier release can hold a state whose closing text is too long for the budget.
        # It closes as soon as it can: an EOS here would pass a broken text off as a match.
        matcher = matcher or matcher_at(self.index, state, least_tokens(self.index, state))
        assert matcher is not None
        return Trail(matcher)

    def _keep(self, key: bytes | tuple[int, Room, Mask | None], mask: Mask) -> Mask:
        if len(self._memo) * len(mask) > _MEMO_BYTES:
            self._memo = {}
        self._memo[key] = mask
        return mask


@functools.cache
def _warn_of_no_room() -> None:
    """Once in a process. It is logged, since a filter could make a warning fail the generation."""
    logging.getLogger("tokendex.processors").warning(
        "A thought has used up max_new_tokens, so only the shortest answer still fits. "
        "Pass a smaller max_thinking_tokens to leave room for the answer."
    )
