"""A row whose turn may call tools. Its index has the whole turn, the thought too, and a parser follows it."""

from __future__ import annotations

import codecs
import dataclasses
from collections.abc import Callable

from tokendex.generation.constraint import Constraint
from tokendex.generation.generator.answer import Answer
from tokendex.generation.generator.openings import mask_with
from tokendex.generation.generator.prompts import Prompt, spell
from tokendex.generation.generator.row import Row
from tokendex.generation.generator.settings import Settings
from tokendex.generation.generator.tools import Toolbox
from tokendex.generation.masks import Mask
from tokendex.generation.runtimes.base import Runtime
from tokendex.structures import Turn


class TurnRow(Row):
    def __init__(
        self,
        runtime: Runtime,
        prompt: Prompt,
        box: Toolbox,
        settings: Settings,
        constraint_of: Callable[..., Constraint],
    ) -> None:
        prompt = prompt._replace(thought=None, may_heal=False)
        super().__init__(runtime, prompt, box.output, settings, constraint_of)
        self._box, self._turn = box, Turn()
        self._parser = box.form.parser(box.tools, reasoning=box.reasoning)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._forced: list[int] = []  # What is left of the close of a thought that took too long.
        self._closing = box.form.end_of_thought or ""
        self._most_thinking = self._thinking_budget(self._closing, settings)
        self._end_a_long_thought()

    def mask(self) -> Mask | None:
        return mask_with(self._runtime.vocabulary, self._forced[:1]) if self._forced else super().mask()

    def take(self, token: int) -> None:
        assert self._generation
        vocabulary, before, was_whole = self._runtime.vocabulary, len(self._bytes), self._is_whole()
        super().take(token)
        closes_a_call = token in vocabulary.eos_token_ids and not was_whole
        added = self._decode(spell(vocabulary, [token]) if closes_a_call else bytes(self._bytes[before:]))
        self._add(self._parser.feed(added.removeprefix(" " * (self._has_gap and not before))))
        # A call's string may hold an end token's text, but then the turn is not whole.
        if (end := next(filter(self._bytes.endswith, self._box.ends), None)) and self._is_whole():
            del self._bytes[-len(end) :]
            self.finish_reason = "stop"
        if self.finish_reason == "stop":  # What a cut turn holds back is half a call or half a marker.
            self._add(self._parser.finish())
        del self._forced[:1]
        self._end_a_long_thought()

    def answer(self) -> Answer:
        plain, turn = super().answer(), self._turn
        # A tokenizer may spell a text's first word with a space.
        content = turn.content.strip() if turn.tool_calls else turn.content.removeprefix(" ")
        turn = Turn(turn.reasoning.strip(), content, turn.tool_calls.copy())
        if self._box.message:
            message = self._box.message(turn)
        else:  # The model must see its calls again, so they stay in the text.
            is_whole = turn.tool_calls and self.finish_reason == "stop"
            message = {"role": "assistant", "content": plain.text if is_whole else content}
        return dataclasses.replace(
            plain,
            finish_reason="tool_calls"
            if turn.tool_calls and self.finish_reason == "stop"
            else self.finish_reason,
            reasoning=turn.reasoning,
            tool_calls=turn.tool_calls,
            _content=content,
            _message=message,
        )

    def _is_whole(self) -> bool:
        return bool(self._generation and self._generation.matcher and self._generation.matcher.is_accepting())

    def _add(self, new: Turn) -> None:
        old = self._turn
        self._turn = Turn(
            old.reasoning + new.reasoning, old.content + new.content, old.tool_calls + new.tool_calls
        )

    def _end_a_long_thought(self) -> None:
        assert self._generation
        if self._forced or not self._parser.is_thinking or self._generation.taken < self._most_thinking:
            return
        # The model may have begun the close itself.
        closing = self._closing
        begun = next(n for n in reversed(range(len(closing))) if self._bytes.endswith(closing[:n].encode()))
        ids = self._runtime.encode(closing[begun:])
        if begun and spell(self._runtime.vocabulary, ids) != closing[begun:].encode():
            ids = self._runtime.encode(closing)  # The tokenizer puts a space before a text.
        if self._generation.validate(ids) == len(ids):  # It is not inside a character.
            self._forced = ids
