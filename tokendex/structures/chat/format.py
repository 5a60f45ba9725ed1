"""The public face of a description."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tokendex.errors import UsageError, excerpt
from tokendex.structures.chat.description import Description, Reasoning
from tokendex.structures.chat.messages import MessageForm
from tokendex.structures.chat.named import NAMED
from tokendex.structures.chat.turn import Turn
from tokendex.structures.tools import read_tools

if TYPE_CHECKING:
    from tokendex.structures.chat.parse import TurnParser

_USUAL_MESSAGES = MessageForm()


class ChatFormat:
    """How a model writes a turn. It gives the turn's structure, through `tool_calls`, and its parser."""

    def __init__(
        self, description: Description, messages: MessageForm = _USUAL_MESSAGES, sample: str = ""
    ) -> None:
        """Use `from_tokenizer`, `from_template` or `named`."""
        self._description, self._messages, self._sample = description, messages, sample

    @classmethod
    def from_tokenizer(cls, tokenizer: object, *, call_id: str | None = None, **variables: Any) -> ChatFormat:
        """Learn it from the chat template of a tokenizer or a `Llama`, or of a hub name, folder or GGUF file.

        `variables` are those that the template gets for the prompt, such as `enable_thinking`. `call_id`
        is for a template that writes a call's id and no name: the id's form, such as "functions.NAME:INDEX".
        """
        from tokendex.structures.chat.learn import learn, source_of

        return cls(*learn(source_of(tokenizer, variables), call_id))

    @classmethod
    def from_template(cls, text: str, *, call_id: str | None = None, **variables: Any) -> ChatFormat:
        """Learn it from a chat template's text. Many templates need `bos_token` and `eos_token`."""
        from tokendex.structures.chat.learn import Source, learn

        return cls(*learn(Source(text, variables), call_id))

    @classmethod
    def named(cls, name: str) -> ChatFormat:
        """One of hermes, qwen_xml, llama3, mistral, mistral_json and harmony."""
        if not isinstance(name, str) or name not in NAMED:
            raise UsageError(
                f"There is no format {excerpt(name)}",
                remedy=f"Pass one of {', '.join(NAMED)}, or ChatFormat.from_tokenizer(tokenizer)",
            )
        return cls(NAMED[name])

    @property
    def reasoning(self) -> Reasoning:
        """Whether a turn may begin with a thought, or "open" if the generation prompt has begun one."""
        return self._description.reasoning

    @property
    def end_of_thought(self) -> str | None:
        """The text that closes a thought, if the format has thoughts."""
        return self._description.thought.close if self._description.thought else None

    @property
    def end_of_turn(self) -> tuple[str, ...]:
        """The texts of the tokens at which a turn ends. Each should be an EOS of the generation."""
        inner = self._description.inner_ends()
        return tuple(end for end in self._description.ends if end not in inner)

    def reasoning_after(self, prompt: str) -> Reasoning:
        """`reasoning` for this very prompt. Some templates open no thought after a tool's result."""
        thought = self._description.thought
        is_open = thought and prompt.rstrip().endswith(thought.open[0].strip())
        return "open" if is_open else bool(self.reasoning)

    def parser(self, tools: object = None, *, reasoning: Reasoning | None = None) -> TurnParser:
        """A parser for one turn as it streams. Pass `reasoning` where `tool_calls` was given one."""
        from tokendex.structures.chat.parse import TurnParser

        known = {} if tools is None or tools == [] else read_tools(tools)
        return TurnParser(self._description, known, self._checked(reasoning))

    def parse(self, text: str, tools: object = None, *, reasoning: Reasoning | None = None) -> Turn:
        """The turn in what was generated, with its special tokens. What follows its end is ignored."""
        parser = self.parser(tools, reasoning=reasoning)
        most, rest = parser.feed(text), parser.finish()
        return Turn(
            most.reasoning + rest.reasoning, most.content + rest.content, most.tool_calls + rest.tool_calls
        )

    def message(self, turn: Turn) -> dict[str, Any]:
        """The turn as a chat message that the template takes back."""
        return self._messages.message(turn)

    def summary(self) -> dict[str, Any]:
        """What it knows, as JSON values for a person to read."""
        from tokendex.structures.chat.summary import summary

        return summary(self._description, self._sample)

    def _checked(self, reasoning: object) -> Reasoning:
        if reasoning is None:
            return self.reasoning
        if not isinstance(reasoning, bool) and reasoning != "open":
            raise UsageError(f'reasoning must be True, False or "open", not {excerpt(reasoning)}.')
        if reasoning and self._description.thought is None:
            raise UsageError("This format's template shows no thought", remedy="Leave out reasoning")
        return reasoning if isinstance(reasoning, bool) else "open"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ChatFormat) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self._description.calls.head)

    def __repr__(self) -> str:
        return f"<ChatFormat {self.summary()['call']!r}>"


def thought_tags(tokenizer: object, variables: Mapping[str, Any]) -> tuple[str, str] | None:
    """What opens and closes a thought in its chat template, which need not know tools."""
    from tokendex.structures.chat.learn import learn_only_thought, source_of

    thought = learn_only_thought(source_of(tokenizer, variables)).thought
    return thought and (thought.open[0].strip(), thought.close)
