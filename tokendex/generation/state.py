"""Where one generation stands: in its thought, in the white space after that, in the match, or at its end."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tokendex.errors import LimitError
from tokendex.generation.masks import Mask, only_eos

if TYPE_CHECKING:
    from tokendex.generation.arguments import Tokens
    from tokendex.generation.constraint import Constraint
    from tokendex.index import Matcher


class Generation:
    """A matcher with all that its constraint puts on top. A copy costs the same at any length.

    A step that costs too much must not stop a batch, nor fail a generation whose draft never gets there. So
    `advance` and `fill` do not raise. They leave the error in `failure`, and refuse the token or the EOS.
    """

    __slots__ = (
        *("constraint", "matcher", "taken", "terminated", "failure"),
        *("_place", "_begun", "_earlier", "_failed_masks"),
    )

    constraint: Constraint
    matcher: Matcher | None  # None in a thought, and after a forbidden token.
    taken: int  # How many tokens, those of the thought included.
    terminated: bool  # By an EOS, or by a forbidden token.
    failure: LimitError | None
    _place: int  # Negative in the preamble.
    # A matcher rolls back the tokens that it took. For any other token, we keep a copy from before it.
    _begun: int
    _earlier: Generation | None
    _failed_masks: frozenset[int]  # By `taken`. They outlast a rollback, as a draft's masks do.

    def __init__(self, constraint: Constraint, prompt: Tokens = ()) -> None:
        """One whose prompt ends with the marker begins after the thought."""
        preamble = constraint.preamble
        self.constraint, self.failure, self._failed_masks = constraint, None, frozenset()
        self.resume(preamble.first_place(prompt) if preamble else constraint.index.initial_state, 0)

    def resume(self, place: int, taken: int, matcher: Matcher | None = None) -> None:
        """Stand at a place that so many tokens led to, with no way back."""
        self.matcher = matcher or self.constraint.matcher(place, taken)
        self.terminated = self.matcher is not None and self.matcher.is_finished()
        self._place, self._earlier = place, None
        self.taken = self._begun = taken

    def copy(self) -> Generation:
        twin = object.__new__(Generation)
        twin.constraint, twin.failure, twin._failed_masks = self.constraint, self.failure, self._failed_masks
        twin._move_to(self)
        return twin

    @property
    def is_thinking(self) -> bool:
        return self.constraint.is_thinking(self._place)

    def advance(self, token: int) -> bool:
        """Take the token. False, and it stays where it is, if that is not allowed."""
        is_eos = token in self.constraint.eos_token_ids
        if self.terminated or (is_eos and self.taken in self._failed_masks):
            return False
        try:
            if self._place < 0:
                return self._advance_in_preamble(token)
            if self.matcher is None or not self.matcher.advance(token):
                return False
        except LimitError as error:
            self.failure = copy.copy(error)
            return False
        self.taken += 1
        self.terminated = is_eos
        return True

    def follow(self, token: int) -> bool:
        """Take a token that somebody else chose. A forbidden one gives False, and leaves only the EOS.

        After the end, any token is padding.
        """
        if self.advance(token):
            return True
        is_padding = self.terminated
        self._jump(self.constraint.index.initial_state, self.matcher if is_padding else None)
        self.terminated = True
        return is_padding

    def advance_all(self, tokens: Iterable[int]) -> bool:
        """All of them up to an EOS, or none."""
        before = self.taken
        if all(self.terminated or self.advance(token) for token in tokens):
            return True
        self.rollback(self.taken - before)
        return False

    def validate(self, tokens: Sequence[int]) -> int:
        """How many are allowed in turn, up to an EOS. It stays where it is."""
        count = next((place for place, token in enumerate(tokens) if not self.advance(token)), len(tokens))
        self.rollback(count)
        return count

    def rollback(self, count: int) -> None:
        """Undo so many tokens, or all of them."""
        wanted = max(self.taken - count, 0)
        while self._earlier and wanted < self._begun:
            self._move_to(self._earlier)
        if self.matcher and wanted < self.taken:
            self.matcher.rollback(self.taken - wanted)
            self.taken, self.terminated = wanted, False

    def mask(self, is_free: bool = False) -> Mask:
        """What may come next, or with `is_free` what might with no budgets. It can raise `LimitError`."""
        if self._place < 0:
            return self.constraint.preamble_mask(self._place, self.taken, self.matcher, is_free)
        if self.matcher is None:
            return only_eos(self.constraint.index.vocabulary)
        return self.constraint.matcher_mask(self.matcher, is_free)

    def fill(self, row: NDArray[np.int32]) -> None:
        """Write the mask into a row of a bitmask."""
        try:
            if self._place < 0 or self.matcher is None:
                _write(self.mask(), row)
            else:
                self.matcher.fill_bitmask(row)
        except LimitError as error:
            # A sampler needs some token. `advance` refuses this one even after a match.
            _write(only_eos(self.constraint.index.vocabulary), row)
            self.failure = copy.copy(error)
            self._failed_masks |= {self.taken}
        else:
            if self._failed_masks:
                self._failed_masks -= {self.taken}

    def may_end(self) -> bool:
        """Whether an EOS may come next. It may also be the end of a literal."""
        return self.terminated or any(self.validate([eos]) for eos in self.constraint.eos_token_ids)

    def is_cut(self, ends: Iterable[int] = (0,)) -> bool:
        """Whether a budget forbade a token of the answer, or the text is a match at none of these ends.

        An end is counted in tokens, back from the last. Only the scores could show what the model wanted.
        """
        with contextlib.suppress(LimitError):
            for back in ends:
                earlier = Generation.copy(self)
                earlier.rollback(back)
                if back <= self.taken and earlier.matcher and earlier.matcher.is_accepting():
                    return self._met_the_budget()
        return True

    def _met_the_budget(self) -> bool:
        earlier = self._earlier
        while earlier and not earlier.is_thinking:
            if earlier._place < 0 and earlier.mask() != earlier.mask(is_free=True):
                return True
            earlier = earlier._earlier
        return self.matcher is None or self.matcher.was_cut()

    def _advance_in_preamble(self, token: int) -> bool:
        constraint = self.constraint
        if (place := constraint.preamble_step(self._place, self.taken, token)) is not None:
            self._jump(place, constraint.matcher(place, self.taken + 1))
        elif self.matcher and (matcher := self.matcher.copy()).advance(token):
            self._jump(constraint.index.initial_state, matcher)
            self.terminated = matcher.is_finished()
        else:
            return False
        return True

    def _jump(self, place: int, matcher: Matcher | None) -> None:
        self._earlier = Generation.copy(self)
        self._place, self.matcher = place, matcher
        self.taken = self._begun = self.taken + 1

    def _move_to(self, other: Generation) -> None:
        self.matcher = other.matcher and other.matcher.copy()
        self.taken, self.terminated = other.taken, other.terminated
        self._place, self._begun, self._earlier = other._place, other._begun, other._earlier


def _write(mask: Mask, row: NDArray[np.int32]) -> None:
    words = np.frombuffer(mask, np.int32)
    row[: len(words)], row[len(words) :] = words, 0
