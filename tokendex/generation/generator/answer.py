"""What a call gives back."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from tokendex.concurrency import cached_property
from tokendex.errors import CutError
from tokendex.generation.generator.partial import partial_json
from tokendex.structures import ToolCall


@dataclass(frozen=True)
class Answer:
    """What a model wrote for one prompt, or in a stream what it has written so far."""

    text: str
    token_ids: list[int] = field(repr=False)
    finish_reason: Literal["stop", "tool_calls", "length"] | None
    forward_passes: int = field(compare=False)
    reasoning: str = field(repr=False)
    tool_calls: list[ToolCall] = field(repr=False)
    _content: str = field(repr=False)  # The text without the thought, and without the white space after that.
    _read: Callable[[str], Any] = field(repr=False, compare=False)
    _may_be_json: bool = field(repr=False)
    _message: dict[str, Any] | None = field(default=None, repr=False)  # Where a chat format has made it.

    @cached_property
    def value(self) -> Any:
        """The answer as its type. It raises `CutError` unless it is whole, or the type's own error.

        It is None where the turn is calls.
        """
        if self.finish_reason is None:
            raise CutError(
                "The answer is still being written", remedy="Read partial, or wait for the stream's last"
            )
        if self.finish_reason == "length":
            raise CutError(
                f"The answer was cut after {len(self.token_ids):,} tokens",
                remedy="Leave it more room, in max_new_tokens and in the context, or read text or partial",
            )
        return None if self.tool_calls else self._read(self._content)

    @property
    def partial(self) -> Any:
        """The JSON so far, as plain values, with no unfinished number or key. None until there is one."""
        return partial_json(self._content, self.finish_reason == "stop") if self._may_be_json else None

    @property
    def message(self) -> dict[str, Any]:
        """The turn as a chat message, to append for the next one."""
        if self._message:
            return copy.deepcopy(self._message)
        thought = {"reasoning_content": self.reasoning} if self.reasoning else {}
        return {"role": "assistant", "content": self._content, **thought}
