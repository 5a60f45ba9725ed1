"""A call's tools: how the template shows them, and the index of a turn that may call them."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tokendex.cache import default_cache, get_source_index
from tokendex.errors import TokenizerError, UsageError, reworded
from tokendex.generation.generator.outputs import Kind, Output, json_reader
from tokendex.generation.generator.prompts import Prompt, spell
from tokendex.generation.generator.settings import Settings
from tokendex.generation.runtimes.base import Runtime
from tokendex.index import Index, structure_source
from tokendex.structures import ChatFormat, ToolCall, Turn, tool_calls, tool_schemas

_PROBE = ToolCall("zqprobe", {}, "a1B2c3D4e")


class Toolbox(NamedTuple):
    """All that a row needs to constrain and to read its turn."""

    tools: object
    form: ChatFormat
    reasoning: Any
    output: Output
    ends: tuple[bytes, ...]  # The end-of-turn tokens that are no EOS of the model.
    message: Callable[[Turn], dict[str, Any]] | None  # None if the template would drop a message's calls.


class Tools:
    def __init__(self, runtime: Runtime, settings: Settings) -> None:
        self._runtime, self._settings = runtime, settings
        self._tools = list(settings.tools) if isinstance(settings.tools, Iterator) else settings.tools
        self.shown = tool_schemas(self._tools)
        self._form = _format(runtime, settings)
        vocabulary = runtime.vocabulary
        eos = {spell(vocabulary, [token]) for token in vocabulary.eos_token_ids}
        self._ends = [end for end in self._form.end_of_turn if end.encode() not in eos]
        self._writes_calls = settings.format is None or self._template_writes_calls()
        self._boxes: dict[tuple[int, object], Toolbox] = {}  # By the output's id, and the reasoning.

    def box(self, prompt: Prompt, output: Any) -> Toolbox:
        text = spell(self._runtime.vocabulary, prompt.ids).decode(errors="replace")
        self._check_shown(text)
        key = id(output), (reasoning := self._reasoning(prompt, text))
        if key not in self._boxes:
            self._boxes[key] = Toolbox(
                self._tools,
                self._form,
                reasoning,
                self._output(output, reasoning),
                tuple(end.encode() for end in self._ends),
                self._form.message if self._writes_calls else None,
            )
        return self._boxes[key]

    def _check_shown(self, prompt: str) -> None:
        for name in (each["function"]["name"] for each in self.shown):
            if name not in prompt and json.dumps(name)[1:-1] not in prompt:
                raise UsageError(
                    f"The prompt does not show the model the tool {name!r:.80}",
                    remedy="Describe the tools in it, such as with json.dumps(tool_schemas(tools))",
                )

    def _reasoning(self, prompt: Prompt, text: str) -> Any:
        if (reasoning := self._form.reasoning_after(text)) == "open":
            return reasoning
        # By itself, a named format has no thought.
        has_tags = prompt.thought is not None and prompt.thought.closing == self._form.end_of_thought
        may_think = reasoning or has_tags or self._settings.format == "harmony"
        return may_think and self._settings.max_thinking_tokens != 0

    def _output(self, given: Any, reasoning: Any) -> Output:
        if isinstance(given, str | bytes | re.Pattern | Index):
            raise UsageError(
                "With tools, the output is a type, a schema as a dict, or None",
                remedy='For a regex, pass {"type": "string", "pattern": ...}',
            )
        settings = self._settings
        structure = tool_calls(
            self._tools,
            self._form,
            tool_choice=settings.tool_choice,
            parallel_tool_calls=settings.parallel_tool_calls,
            reasoning=reasoning,
            any_order=settings.schema_options.get("key_order") is None,
            answer=given,
        )
        if self._ends:  # They end the turn, in one vocabulary with all other calls.
            ends = {"type": "or", "elements": [{"type": "const_string", "value": end} for end in self._ends]}
            parts = [structure["format"], {"type": "optional", "content": ends}]
            structure["format"] = {"type": "sequence", "elements": parts}
        source = structure_source(structure, **settings.schema_options)
        output = Output(Kind.FREE, get_source_index(default_cache(), source, self._runtime.vocabulary))
        return (
            output if given is None else dataclasses.replace(output, kind=Kind.JSON, read=json_reader(given))
        )

    def _template_writes_calls(self) -> bool:
        chat = [{"role": "user", "content": "Go."}, self._form.message(Turn("", "", [_PROBE]))]
        if "tool_calls" not in chat[1]:  # Its content has them.
            return True
        variables = {**self._settings.template_variables, "tools": self.shown}
        try:
            return _PROBE.name in self._runtime.render(chat, variables)
        except Exception:  # A template is a program, which can raise anything.
            return False


def _format(runtime: Runtime, settings: Settings) -> ChatFormat:
    if (given := settings.format) is not None:
        return given if isinstance(given, ChatFormat) else ChatFormat.named(given)
    try:
        return ChatFormat.from_tokenizer(runtime.template_source, **settings.template_variables)
    except TokenizerError as error:
        raise reworded(error, outer="a call with tools and no format=") from error.__cause__
