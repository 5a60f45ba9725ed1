"""A turn as a chat message, in the form that a template takes."""

import json
from typing import Any, NamedTuple

from tokendex.structures.chat.turn import Turn


class MessageForm(NamedTuple):
    has_text_arguments: bool = False
    no_content: str | None = ""  # Beside calls. With None, the template writes calls only if there is none.
    no_thought: str | None = None  # With None, the message has no key for one.
    thought_keys: tuple[str, ...] = ("reasoning_content",)  # With none, a thought is a part of the content.
    has_one_text: bool = False  # Beside calls, the template takes a thought or content but not both.

    def message(self, turn: Turn) -> dict[str, Any]:
        thought, content = turn.reasoning or self.no_thought, turn.content
        if self.has_one_text and thought and content and turn.tool_calls:
            thought, content = f"{thought}\n\n{content}", ""
        message: dict[str, Any] = {"role": "assistant", "content": content}
        if turn.tool_calls:
            spell = (lambda value: json.dumps(value, ensure_ascii=False)) if self.has_text_arguments else dict
            message["content"] = None if self.no_content is None else content
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": spell(call.arguments)},
                }
                for call in turn.tool_calls
            ]
        if thought and not self.thought_keys:
            message["content"] = [
                {"type": "thinking", "thinking": thought},
                {"type": "text", "text": content},
            ]
        elif thought is not None:
            message |= dict.fromkeys(self.thought_keys, thought)
        return message
