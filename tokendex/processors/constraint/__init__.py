"""What may come next in one generation: an index, with the token budgets and the marker on top."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from tokendex.errors import LimitError, UsageError, whole_number
from tokendex.index import (
    ENDLESS,
    FINISHED,
    Index,
    checked_budget,
    engine_of,
    fill_without_budget,
    matcher_at,
)
from tokendex.processors import masks
from tokendex.processors.arguments import checked_marker, checked_switch
from tokendex.processors.constraint.preamble import Preamble, Room, fitting_preamble, state_at
from tokendex.processors.constraint.trail import Trail
from tokendex.processors.masks import Mask
from tokendex.tokenizers import token_table

# A place and the number of tokens generated. A negative integer is a place of the preamble, and any other a
# state of the index, from which the next token begins a trail. A text is the message of a step's LimitError.
Cursor: TypeAlias = tuple[Trail | int | LimitError, int]

_MEMO_BYTES = 16 << 20
# Few answers need more spare tokens than this, and a model that is given many needs them for its thought.
_LONG_ANSWER = 512


@dataclass(frozen=True)
class Cut:
    """Which parts of an output were cut short. It is true if either was."""

    thought: bool
    answer: bool

    def __bool__(self) -> bool:
        return self.thought or self.answer

    def __or__(self, other: Cut) -> Cut:
        return Cut(self.thought or other.thought, self.answer or other.answer)


class Constraint:
    """A pure function from cursors to masks, so any number of generations and threads can share one."""

    def __init__(
        self,
        index: Index,
        max_new_tokens: int | None,
        start_after: str | None,
        max_thinking_tokens: int | None = None,
        blank_lines: bool = False,
        leading_space: bool = False,
    ) -> None:
        """`leading_space` is for an index whose matches begin with no white space, as JSON's do."""
        max_new_tokens = checked_budget(max_new_tokens)
        if max_thinking_tokens is not None:
            max_thinking_tokens = whole_number("max_thinking_tokens", max_thinking_tokens, least=0)
        start_after, blank_lines = checked_marker(start_after), checked_switch("blank_lines", blank_lines)
        if start_after is None and (blank_lines or max_thinking_tokens is not None):
            raise UsageError(
                f"{('blank_lines' if blank_lines else 'max_thinking_tokens')} needs the marker that ends "
                "the thought",
                remedy='Pass one, such as start_after="</think>"',
            )
        self.index = index
        self.max_new_tokens, self.max_thinking_tokens = max_new_tokens, max_thinking_tokens
        self.has_budget = max_new_tokens is not None or max_thinking_tokens is not None
        self._arguments = index, max_new_tokens, start_after, max_thinking_tokens, blank_lines, leading_space
        self._size, self._mask_words = len(index.vocabulary), token_table(index.vocabulary).mask_words
        # By the digest of its words or, in the preamble, by the place, the room and the index's own mask.
        self._memo: dict[bytes | tuple[int, Room, Mask | None], Mask] = {}
        self._preamble, self._thinking_budget = None, max_thinking_tokens
        if start_after is None and not leading_space:
            self._first = Trail(index.matcher(max_new_tokens))
            return
        self._preamble = fitting_preamble(index, start_after, blank_lines, leading_space, max_new_tokens)
        if start_after is not None and max_new_tokens is not None and max_thinking_tokens is None:
            spare = max_new_tokens - int(self._preamble.least[0])
            self._thinking_budget = spare - max(min(-(-spare // 2), _LONG_ANSWER), spare // 4)

    def __reduce__(self) -> tuple[Any, ...]:
        return Constraint, self._arguments

    def __deepcopy__(self, memo: object) -> Constraint:
        return self

    @property
    def reads_prompt(self) -> bool:
        return self._preamble is not None and self._preamble.marker is not None

    def start(self, prompt: NDArray[np.int64]) -> Cursor:
        if self._preamble is None:
            return self._first, 0
        return self._preamble.first_place(prompt), 0

    def step(self, cursor: Cursor, token: int) -> Cursor | None:
        """The cursor after a token, or None if it is forbidden. A finished row takes any padding."""
        place, generated = cursor
        if isinstance(place, LimitError):
            return None
        if self._preamble is not None and isinstance(place, int) and place < 0:
            to = self._preamble.step(place, token, self._room(self._preamble, place, generated))
            if to is not None:
                return to, generated + 1
            if self._preamble.is_thinking(place):
                return None
        if (trail := self._trail(place, generated)) is None:
            return None
        try:
            after = trail if trail.matcher.is_finished() else trail.after(token)
        except LimitError as error:
            # `mask` raises it, once the sequence is remembered. llama.cpp goes on after an error, and an
            # unknown sequence would begin a second match.
            return copy.copy(error), generated + 1
        return None if after is None else (after, generated + 1)

    def abandon(self, cursor: Cursor) -> Cursor:
        """Where a forbidden token leads: only EOS is left."""
        return FINISHED, cursor[1] + 1

    def is_complete(self, cursor: Cursor) -> bool:
        """Whether an EOS may come next. It may also be the end of a literal."""
        ends = (self.step(cursor, eos) for eos in self.index.vocabulary.eos_token_ids)
        return any(end is not None and isinstance(end[0], Trail) for end in ends)

    def allows_eos(self, mask: Mask) -> bool:
        return any(mask[eos >> 3] >> (eos & 7) & 1 for eos in self.index.vocabulary.eos_token_ids)

    def cut(
        self, prompt: NDArray[np.int64], output: list[int], verdicts: Sequence[Cut | None] | None = None
    ) -> Cut:
        """Follow a generation again. What comes after its EOS, or after a forbidden token, is padding.

        `verdicts` says for each step what the scores showed to be cut, or None if they were not seen. Such a
        step is cut if a budget forbade anything. With `verdicts`, an output that has no EOS and could go on
        is whole only if its next step was seen: the loop drew an EOS there, and dropped it.
        """
        cursor, cut = self.start(prompt), Cut(thought=False, answer=False)
        with contextlib.suppress(LimitError):  # The generation failed there too.
            for token in [*output, None]:
                if (verdict := verdicts[cursor[1]] if verdicts else None) is not None:
                    cut |= verdict
                elif self.has_budget and self.free_mask(cursor) != self.mask(cursor):
                    cut |= self.part(cursor)
                if token is None or (after := self.step(cursor, token)) is None:
                    break
                if token in self.index.vocabulary.eos_token_ids:
                    return cut
                cursor = after
            others = masks.to_flags(self.mask(cursor), self._size)
            others[list(self.index.vocabulary.eos_token_ids)] = False
            if self.is_complete(cursor) and (verdicts is None or verdict is not None or not others.any()):
                return cut
        return cut | self.part(cursor) | Cut(thought=False, answer=True)

    def part(self, cursor: Cursor) -> Cut:
        """What is cut if the model does not get its way here."""
        place = cursor[0]
        preamble = self._preamble
        is_thinking = preamble is not None and isinstance(place, int) and preamble.is_thinking(place)
        return Cut(thought=is_thinking, answer=not is_thinking)

    def mask(self, cursor: Cursor) -> Mask:
        return self._mask(*cursor, is_free=False)

    def free_mask(self, cursor: Cursor) -> Mask:
        """The mask that the same text would have with no budgets."""
        return self._mask(*cursor, is_free=True)

    def _mask(self, place: Trail | int | LimitError, generated: int, is_free: bool) -> Mask:
        if isinstance(place, LimitError):
            raise copy.copy(place)
        if (preamble := self._preamble) is None or not isinstance(place, int) or place >= 0:
            return self._index_mask(place, generated, is_free)
        room = preamble.room(place, ENDLESS, False) if is_free else self._room(preamble, place, generated)
        beside = None if preamble.is_thinking(place) else self._index_mask(place, generated, is_free)
        if (mask := self._memo.get((place, room, beside))) is not None:
            return mask
        allowed = preamble.allowed(place, room)
        if beside is not None:
            allowed |= masks.to_flags(beside, self._size)
        return self._keep((place, room, beside), masks.from_flags(allowed))

    def _index_mask(self, place: Trail | int, generated: int, is_free: bool) -> Mask:
        words = np.empty(self._mask_words, np.int32)
        if is_free and isinstance(place, int):
            self.index.fill_bitmask(state_at(self.index, place), words)
        elif (trail := self._trail(place, generated)) is None:
            words.fill(0)
        elif is_free:
            fill_without_budget(trail.matcher, words)
        else:
            trail.matcher.fill_bitmask(words)
        # Equal masks are one object, so what they become later is looked up without hashing them again.
        digest = xxh3_128_digest(words.data)
        return self._memo.get(digest) or self._keep(digest, words.tobytes())

    def _room(self, preamble: Preamble, place: int, generated: int) -> Room:
        is_overdue = self._thinking_budget is not None and generated >= self._thinking_budget
        return preamble.room(place, (self.max_new_tokens or ENDLESS) - generated, is_overdue)

    def _trail(self, place: Trail | int, generated: int) -> Trail | None:
        """None before the match, if it fits the budget only by a token that begins with white space."""
        if not isinstance(place, int):
            return place
        state, budget = state_at(self.index, place), self.max_new_tokens
        matcher = matcher_at(self.index, state, budget and max(budget - generated, 0))
        # Only a pickle of an earlier release can hold a state whose closing text is too long for the budget.
        # It closes as soon as it can: an EOS here would pass a broken text off as a match.
        if matcher is None and place >= 0:
            matcher = matcher_at(self.index, state, engine_of(self.index).least_tokens(state))
        return None if matcher is None else Trail(matcher)

    def _keep(self, key: bytes | tuple[int, Room, Mask | None], mask: Mask) -> Mask:
        if len(self._memo) * len(mask) > _MEMO_BYTES:
            self._memo = {}
        self._memo[key] = mask
        return mask
