"""Where a budget overrode the model, and so which outputs were cut.

A step is tight if a budget forbids a token that would be allowed without it. That alone cuts nothing: with
room for one more token after `{"n":48`, the budget forbids `2`, but the model may have wanted `}`. So each
tight step is judged by its scores, and the verdict is remembered by the hash of the sequence. A tight step
whose scores were not seen counts as cut.
"""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokendex.errors import LimitError
from tokendex.generation import (
    Constraint,
    Generation,
    Mask,
    Sampling,
    allows_any,
    score_array,
    to_flags,
    token_array,
)
from tokendex.processors.callers import Loop
from tokendex.processors.rows import History, Key, Memory, Row


@dataclass(frozen=True)
class Cut:
    """Which parts of an output were cut short. It is true if either was."""

    thought: bool
    answer: bool

    def __bool__(self) -> bool:
        return self.thought or self.answer

    def __or__(self, other: Cut) -> Cut:
        return Cut(self.thought or other.thought, self.answer or other.answer)


# We do not see a sampler's draw. So a step counts if its chance of a forbidden token was above this.
_NEGLIGIBLE_CHANCE = 0.01
_UNCUT = Cut(thought=False, answer=False)

# A filter could make `warnings.warn` fail the step, and llama.cpp would then sample with no mask.
_LOG = logging.getLogger("tokendex.processors")


class Overrides:
    """The verdicts of one plug-in. The latest generation of a sequence counts."""

    def __init__(self) -> None:
        # By a sequence and how many of its tokens were generated: what is cut once it has its next token.
        self._steps: Memory[tuple[Key, int], Cut] = Memory()
        # By a prompt: what has been warned of, and what is cut in all its rows, as they came from one search.
        self._prompts: Memory[Key, tuple[Cut, Cut]] = Memory()

    def judge(
        self,
        history: History,
        loop: Loop,
        ids: Any,
        scores: Any,
        rows: Sequence[Row | None],
        masks: Sequence[Mask | None],
    ) -> None:
        """Note what one step's masks cost the model. The scores are not yet masked."""
        verdicts: dict[tuple[Key, int], Cut] = {}
        for number, row in enumerate(rows):
            if row is None or (mask := masks[number]) is None:
                continue
            trail, key, parent_key = row
            generation, cut = trail.generation, None
            constraint, generated = generation.constraint, generation.taken
            if constraint.has_budget and not loop.is_drafting:
                if not generated and loop.keeps(number):
                    self._prompts.forget([key])
                cut = self._steps.get((parent_key, generated - 1))
                if (free := generation.mask(is_free=True)) != mask:
                    cut = cut or _UNCUT
                    if _overrides(mask, free, score_array(scores[number]), loop.sampling):
                        cut |= _part(generation)
            if cut and loop.keeps(number):
                prompt = token_array(ids[number])[: key[1] - generated]
                self._tell(history.keys(key[0], prompt)[-1], cut, constraint, loop)
            if cut is None and loop.may_drop_eos and allows_any(mask, constraint.eos_token_ids):
                cut = _UNCUT
            if cut is not None:
                # Rows with the same tokens can have other scores, as where an encoder holds the prompt.
                same = verdicts.get((key, generated))
                verdicts[key, generated] = cut if same is None else cut | same
        if verdicts:
            self._steps.update(verdicts)

    def _tell(self, prompt: Key, cut: Cut, constraint: Constraint, loop: Loop) -> None:
        told, _ = self._prompts.get(prompt) or (_UNCUT, _UNCUT)
        self._prompts.update({prompt: (told | cut, told | cut if loop.is_beam_search else _UNCUT)})
        if cut.answer and not told.answer:
            _LOG.warning(
                "max_new_tokens=%d overrode the model, so an answer is cut: it matches, but a value in it "
                "may be wrong. Pass a larger max_new_tokens. The processor's cuts() tells which row it is.",
                constraint.max_new_tokens,
            )
        if cut.thought and not told.thought and constraint.max_thinking_tokens is None:
            _LOG.warning(
                "max_new_tokens=%d ended a thought, to leave room for the answer. Pass a larger "
                "max_new_tokens, or divide it yourself with max_thinking_tokens.",
                constraint.max_new_tokens,
            )

    def cut(self, constraint: Constraint, row: NDArray[np.int64], start: int, keys: list[Key]) -> Cut:
        """Follow a generation again. What comes after its EOS, or after a forbidden token, is padding.

        `keys` are those of each beginning of the row, whose prompt has `start` tokens.
        """
        _, cut = self._prompts.get(keys[start]) or (_UNCUT, _UNCUT)
        generation = Generation(constraint, row[:start])
        with contextlib.suppress(LimitError):  # The generation failed there too.
            for key, token in zip(keys[start:], [*row[start:].tolist(), None], strict=True):
                if (verdict := self._steps.get((key, generation.taken))) is not None:
                    cut |= verdict
                elif constraint.has_budget and generation.mask(is_free=True) != generation.mask():
                    cut |= _part(generation)
                if token is None or not generation.advance(token):
                    break
                if generation.terminated:
                    return cut
            # With no EOS it is whole if nothing else could follow, or if the loop drew one and dropped it.
            others = to_flags(generation.mask(), len(constraint.index.vocabulary))
            others[list(constraint.eos_token_ids)] = False
            if not generation.failure and generation.may_end() and (verdict is not None or not others.any()):
                return cut
        return cut | _part(generation) | Cut(thought=False, answer=True)


def _part(generation: Generation) -> Cut:
    """What is cut if the model does not get its way here."""
    return Cut(thought=generation.is_thinking, answer=not generation.is_thinking)


def _overrides(mask: Mask, free: Mask, scores: NDArray[np.float64], sampling: Sampling) -> bool:
    """Whether the loop, given the free mask, would have taken a token that the mask forbids."""
    candidates = np.flatnonzero(to_flags(free, len(scores)))
    places, weights = sampling.weights(scores[candidates])
    is_lost = ~to_flags(mask, len(scores))[candidates[places]]
    return bool(is_lost[weights.argmax()] or weights[is_lost].sum() > _NEGLIGIBLE_CHANCE * weights.sum())
