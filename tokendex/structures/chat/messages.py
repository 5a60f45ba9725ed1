"""A turn as a chat message, in the form that a template takes."""

import json
from typing import Any, NamedTuple

from tokendex.structures.chat.description import NAME, NUMBER
from tokendex.structures.chat.turn import ToolCall, Turn

KEY, VALUE = "\ue004", "\ue005"


class CallText(NamedTuple):
    """A call as a part of the content, for a template that writes none."""

    before: str
    after: str
    repeats: bool
    member: str = ""  # With a KEY and a VALUE. With none, the arguments are JSON.

    def of(self, call: ToolCall) -> str:
        members = [
            self.member.replace(KEY, key).replace(VALUE, value if isinstance(value, str) else _json(value))
            for key, value in call.arguments.items()
        ]
        arguments = "".join(members) if self.member else _json(call.arguments)
        return self.before.replace(NAME, call.name) + arguments + self.after


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class MessageForm(NamedTuple):
    has_text_arguments: bool = False
    no_content: str | None = ""  # Beside calls. With None, the template writes calls only if there is none.
    no_thought: str | None = None  # With None, the message has no key for one.
    thought_keys: tuple[str, ...] = ("reasoning_content",)  # With none, a thought is a part of the content.
    has_one_text: bool = False  # Beside calls, the template takes a thought or content but not both.
    has_parts: bool = False  # The template takes content only as a list.
    id_form: str = ""  # Of an id that holds the tool's name.
    call_text: CallText | None = None

    def message(self, turn: Turn) -> dict[str, Any]:
        if self.call_text:
            calls = turn.tool_calls if self.call_text.repeats else turn.tool_calls[:1]
            turn = Turn(turn.reasoning, turn.content + "".join(map(self.call_text.of, calls)))
        thought, content = turn.reasoning or self.no_thought, turn.content
        if self.has_one_text and thought and content and turn.tool_calls:
            thought, content = f"{thought}\n\n{content}", ""
        message: dict[str, Any] = {"role": "assistant", "content": content}
        if turn.tool_calls:
            spell = _json if self.has_text_arguments else dict
            message["content"] = None if self.no_content is None else content
            message["tool_calls"] = [
                {
                    "id": self._id(call, number),
                    "type": "function",
                    "function": {"name": call.name, "arguments": spell(call.arguments)},
                }
                for number, call in enumerate(turn.tool_calls)
            ]
        if thought and not self.thought_keys:
            message["content"] = [
                {"type": "thinking", "thinking": thought},
                {"type": "text", "text": content},
            ]
        elif thought is not None:
            message |= dict.fromkeys(self.thought_keys, thought)
        return with_parts(message) if self.has_parts else message

    def _id(self, call: ToolCall, number: int) -> str:
        if not self.id_form or call.name in call.id:
            return call.id
        return self.id_form.replace(NUMBER, str(number)).replace(NAME, call.name)


def with_parts(message: dict[str, Any]) -> dict[str, Any]:
    content = message["content"]
    return message | {"content": [{"type": "text", "text": content}]} if isinstance(content, str) else message
