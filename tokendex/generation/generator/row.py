"""One prompt on its way to an answer."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Mapping
from typing import Literal

from tokendex.errors import UsageError
from tokendex.generation.constraint import Constraint, thinking_share
from tokendex.generation.generator.answer import Answer
from tokendex.generation.generator.drafting import Record
from tokendex.generation.generator.openings import healing_tokens, mask_with, may_begin_with
from tokendex.generation.generator.outputs import Kind, Output, any_text
from tokendex.generation.generator.prompts import Prompt, Thought, spell
from tokendex.generation.generator.settings import Settings
from tokendex.generation.masks import Mask
from tokendex.generation.runtimes.base import Runtime
from tokendex.generation.state import Generation
from tokendex.index import Index, Matcher

_BUDGET_WITH_NO_CONTEXT = 4096  # For a model with no limit on its positions, such as T5 or Mamba.


class Row:
    """Its constraint has no budget of its own, so it never closes an answer to make it fit."""

    def __init__(
        self,
        runtime: Runtime,
        prompt: Prompt,
        output: Output,
        settings: Settings,
        constraint_of: Callable[..., Constraint],
    ) -> None:
        self._runtime, self._output, self._prompt = runtime, output, prompt
        self.sequence = list(runtime.decoder_start or prompt.ids)  # What the decoder reads.
        self._start = len(self.sequence)
        room = runtime.context and runtime.context - self._start
        self._budget = min(filter(None, [settings.max_new_tokens, room]), default=_BUDGET_WITH_NO_CONTEXT)
        self.finish_reason: Literal["stop", "length"] | None = None
        self.passes, self.record, self._bytes = 0, Record(), bytearray()

        index, thought = output.index, prompt.thought
        if thought and index and output.kind is Kind.INDEX and _holds_a_thought(runtime, index, thought):
            thought = None
        if thought and index is None:
            index = any_text(runtime.vocabulary)
        self._thought = thought
        # White space can be allowed before a match only if it cannot be taken for the match's own.
        is_solid = index is not None and not may_begin_with(index, b" \n")
        blank_lines = index is not None and not may_begin_with(index, b"\n")
        # A tokenizer may spell a text's first word with a space. A raw prompt is continued to the letter.
        self._drops_space = (
            prompt.opens_turn and not prompt.ends_in_space and (is_solid or output.index is None)
        )
        self._has_gap = is_solid and (
            output.kind is Kind.JSON
            or self._drops_space
            or (output.kind is Kind.LABEL and not prompt.ends_in_space)
        )
        self._trims_lines = blank_lines or output.index is None  # After a thought.
        self._trims_space = is_solid or output.index is None

        self._generation = Generation(constraint_of(index, leading_space=self._has_gap)) if index else None
        # The first token of a thought that the model may open, and the generation that would follow it.
        self._opener: tuple[int, Generation] | None = None
        if thought and index:
            most = self._thinking_budget(thought.closing, settings)
            if not most and not thought.is_open and index.matcher().validate([self._opening_token(thought)]):
                most = 1  # The output would let the model open a thought, so that is closed at once.
            constraint = constraint_of(
                index, None, thought.closing, most, blank_lines=blank_lines, leading_space=is_solid
            )
            if thought.is_open:
                self._generation = Generation(constraint)
            elif most:
                self._opener = self._opening_token(thought), Generation(constraint)

        # While there are some, the prompt lacks its last token, and the model writes that or one of these.
        self._longer: Mapping[int, int | None] = {}
        # A user's processor would take the prompt's own token for the answer's first.
        if prompt.may_heal and not settings.sampling.processors:
            self._longer = healing_tokens(runtime.vocabulary, prompt.ids[-1], index, self._has_gap)
        if self._longer:
            self._start -= 1
            del self.sequence[-1]

    @property
    def prompt(self) -> list[int]:
        """What the model reads before it writes."""
        return self._prompt.ids if self._runtime.decoder_start else self.sequence[: self._start]

    @property
    def left(self) -> int:
        """How many more tokens it may take."""
        return self._budget + bool(self._longer) - (len(self.sequence) - self._start)

    def draft_request(self) -> tuple[list[int], Matcher | None, list[int]]:
        """The tokens that any draft begins with, and the matcher and the context after them."""
        known = self._prompt.ids[-1:] if self._longer else []
        context = (
            self._prompt.ids + self.sequence[self._start :]
            if known or self._runtime.decoder_start
            else self.sequence
        )
        return known, self._generation.matcher if self._generation else None, context

    def mask(self) -> Mask | None:
        vocabulary = self._runtime.vocabulary
        if self._longer:
            return mask_with(vocabulary, [self._prompt.ids[-1], *self._longer])
        if self._generation is None:
            return None
        mask = self._generation.mask()
        return mask_with(vocabulary, [self._opener[0]], mask) if self._opener else mask

    def take(self, token: int) -> None:
        self.sequence.append(token)
        self.record.judge(token)
        vocabulary = self._runtime.vocabulary
        is_eos = token in vocabulary.eos_token_ids
        if not is_eos:
            # Under a constraint, a special token is there only because the index or a thought asked for it.
            self._bytes += spell(vocabulary, [token], with_special=self._generation is not None)
        if self._longer:
            self._heal(token)
        elif self._generation:
            self._advance(self._generation, token)
        if is_eos or not self.left:
            self.finish_reason = "stop" if is_eos else "length"

    def answer(self) -> Answer:
        ids, is_whole = self.sequence[self._start :], self.finish_reason == "stop"
        text = codecs.getincrementaldecoder("utf-8")("replace").decode(bytes(self._bytes), final=is_whole)
        text = text.removeprefix(" " * self._drops_space)
        reasoning, content = self._split(text)
        may_be_json = self._output.kind in (Kind.JSON, Kind.INDEX)
        return Answer(
            text, ids, self.finish_reason, self.passes, reasoning, [], content, self._output.read, may_be_json
        )

    def _split(self, text: str) -> tuple[str, str]:
        """The thought, and the answer."""
        if not self._thought or not self._generation or not self._generation.constraint.is_thinking(~0):
            return "", text.removeprefix(" " * self._has_gap)
        reasoning, closed, content = text.partition(self._thought.closing)
        if not closed:  # Its end may be the start of the tag.
            starts = (self._thought.closing[:size] for size in range(len(self._thought.closing), -1, -1))
            reasoning = reasoning.removesuffix(next(filter(reasoning.endswith, starts)))
        content = content.lstrip("\n" * self._trims_lines).removeprefix(" " * self._trims_space)
        return reasoning.lstrip().removeprefix(self._thought.opening).strip(), content

    def _thinking_budget(self, closing: str, settings: Settings) -> int:
        if settings.max_thinking_tokens is not None:
            return settings.max_thinking_tokens
        return thinking_share(max(self._budget - len(self._runtime.encode(closing)), 0))

    def _opening_token(self, thought: Thought) -> int:
        ids = self._runtime.encode(thought.opening)
        return next(token for token in ids if spell(self._runtime.vocabulary, [token]).strip())

    def _heal(self, token: int) -> None:
        longer, self._longer = self._longer, {}
        del self._bytes[: len(spell(self._runtime.vocabulary, self._prompt.ids[-1:]))]
        if token not in longer:  # It is the prompt's own, and no part of the answer.
            self._start += 1
            return
        if self._generation and (state := longer[token]) is not None:
            self._generation.resume(state, 1)

    def _advance(self, generation: Generation, token: int) -> None:
        opener, self._opener = self._opener, None
        if opener and self._thought and token == opener[0]:
            # Where the tag takes several tokens, its first may as well begin the answer.
            is_tag = self._thought.opening.encode() in spell(self._runtime.vocabulary, [token])
            if is_tag or not generation.validate([token]):
                self._generation = generation = opener[1]
        if not generation.advance(token):
            raise generation.failure or UsageError(
                "The model has none of the tokens that the output needs next",
                remedy="Check that the tokenizer and the model belong together",
            )


def _holds_a_thought(runtime: Runtime, index: Index, thought: Thought) -> bool:
    """Whether the index describes the whole turn, as that of tool calls does."""
    ids = runtime.encode(f"{thought.opening * (not thought.is_open)}\nWell.\n{thought.closing}")
    ids = ids[spell(runtime.vocabulary, ids[:1]) == b" " :]
    return index.matcher().validate(ids) == len(ids)
