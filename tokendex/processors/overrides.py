"""Where a budget overrode the model, and so which outputs were cut.

A step is tight if a budget forbids a token that would be allowed without it. That alone cuts nothing: with
room for one more token after `{"n":48`, the budget forbids `2`, but the model may have wanted `}`. So each
tight step is judged by its scores, and the verdict is remembered by the hash of the sequence. A tight step
whose scores were not seen counts as cut.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokendex.processors.arguments import score_array, token_array
from tokendex.processors.callers import Loop
from tokendex.processors.constraint import Constraint, Cut
from tokendex.processors.history import History, Key, Memory, Row
from tokendex.processors.masks import Mask, to_flags
from tokendex.processors.sampling import Sampling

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
        for number, (row, mask) in enumerate(zip(rows, masks, strict=True)):
            if row is None or mask is None:
                continue
            constraint, cursor, key, parent_key = row
            generated, cut = cursor[1], None
            if constraint.has_budget and not loop.is_drafting:
                if not generated and loop.keeps(number):
                    self._prompts.forget([key])
                cut = self._steps.get((parent_key, generated - 1))
                if (free := constraint.free_mask(cursor)) != mask:
                    cut = cut or _UNCUT
                    if _overrides(mask, free, score_array(scores[number]), loop.sampling):
                        cut |= constraint.part(cursor)
            if cut and loop.keeps(number):
                prompt = token_array(ids[number])[: key[1] - generated]
                self._tell(history.keys(key[0], prompt)[-1], cut, constraint, loop)
            if cut is None and loop.may_drop_eos and constraint.allows_eos(mask):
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
        """`keys` are those of each beginning of the row, whose prompt has `start` tokens."""
        _, of_search = self._prompts.get(keys[start]) or (_UNCUT, _UNCUT)
        verdicts = [self._steps.get((key, generated)) for generated, key in enumerate(keys[start:])]
        return of_search | constraint.cut(row[:start], row[start:].tolist(), verdicts)


def _overrides(mask: Mask, free: Mask, scores: NDArray[np.float64], sampling: Sampling) -> bool:
    """Whether the loop, given the free mask, would have taken a token that the mask forbids."""
    candidates = np.flatnonzero(to_flags(free, len(scores)))
    places, weights = sampling.weights(scores[candidates])
    is_lost = ~to_flags(mask, len(scores))[candidates[places]]
    return bool(is_lost[weights.argmax()] or weights[is_lost].sum() > _NEGLIGIBLE_CHANCE * weights.sum())
