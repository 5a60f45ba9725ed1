"""SGLang's interfaces for a reasoning parser and a tool parser. Each reads the whole turn, under one plan."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sglang.srt.function_call import core_types
from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.parser import reasoning_parser
from sglang.srt.runtime_context import get_serving

from tokendex.servers.turns import Part, Plan, Planner, Reader
from tokendex.structures import thought_tags_of

planner_for = functools.cache(Planner)


class Planned(str):
    """In place of the prompt's end, which is all that SGLang hands both parsers of a request."""

    plan: Plan | None = None


class _HasCalls(str):
    """A whole reply, as the reasoning parser leaves it to the tool parser."""


@functools.cache
def _own_template(tokenizer: Any) -> str | None:
    """Only the front end's tokenizer is given the template of the flag."""
    if (path := get_serving().chat_template or "").endswith(".jinja"):
        return Path(path).read_text(encoding="utf-8").strip("\n").replace("\\n", "\n")
    template = getattr(tokenizer, "chat_template", None)
    return template if isinstance(template, str) else None


def template_of(tokenizer: Any, variables: dict[str, Any]) -> str | None:
    return variables.get("chat_template") or _own_template(tokenizer)


class _Reads:
    planned: Planned | None = None  # None where a text comes with no request, as in /separate_reasoning.
    _tokenizer: Any
    _reader: Reader | None = None

    def _read(self, text: str, is_last: bool, tools: Sequence[Any] = ()) -> Part:
        self._reader = self._reader or Reader(self._plan(tools))
        return self._reader.read(text, is_last)

    def _plan(self, tools: Sequence[Any] = ()) -> Plan | None:
        if self.planned is not None:
            return self.planned.plan
        variables = get_serving().default_chat_template_kwargs or {}
        template, planner = template_of(self._tokenizer, variables), planner_for(self._tokenizer)
        form = planner.format(template, variables, bool(tools))
        return None if form is None else Plan(form, form.reasoning, tools)


class ReasoningDetector(_Reads, reasoning_parser.BaseReasoningFormatDetector):
    """Where the turn may call, it leaves the tool parser the text as it was written."""

    def __init__(self, tokenizer: Any, stream_reasoning: bool = True, **ignored: Any) -> None:
        self._tokenizer, self._held = tokenizer, ""
        plan = self._plan()
        opening, close = (plan and thought_tags_of(plan.form)) or ("", "")
        super().__init__(
            opening, close, stream_reasoning=stream_reasoning, reasoning_default="enable_thinking"
        )

    def detect_and_parse(self, text: str) -> Any:
        reasoning, content, calls = Reader(self._plan()).read(text, is_last=True)
        return reasoning_parser.StreamingParseResult(_HasCalls(text) if calls else content, reasoning)

    def parse_streaming_increment(self, new_text: str) -> Any:
        return self._increment(new_text, is_last=False)

    def finish(self) -> Any:
        return self._increment("", is_last=True)

    def _increment(self, text: str, is_last: bool) -> Any:
        reasoning, content, _ = self._read(text, is_last)
        reasoning, self._held = self._held + reasoning, ""
        if not (self.stream_reasoning or is_last) and self._reader and self._reader.is_thinking:
            reasoning, self._held = "", reasoning
        may_call = self.planned is not None and self.planned.plan and self.planned.plan.tools
        return reasoning_parser.StreamingParseResult(text if may_call else content, reasoning)


class CallItem(core_types.ToolCallItem):
    id: str


class ToolDetector(_Reads, BaseFormatDetector):
    def __init__(self, tokenizer: Any) -> None:
        super().__init__()
        self._tokenizer = tokenizer

    def supports_structural_tag(self) -> bool:
        """Not in SGLang's sense: the plan's structure is set once the prompt is known."""
        return False

    def parses_required_natively(self) -> bool:
        return True

    def structure_info(self) -> Any:
        raise NotImplementedError("SGLang asks this only of a parser that supports its structural tags.")

    def has_tool_call(self, text: str) -> bool:
        return self.planned is None or isinstance(text, _HasCalls)

    def detect_and_parse(self, text: str, tools: Sequence[Any]) -> Any:
        return _result(Reader(self._plan(tools)).read(text, is_last=True))

    def parse_streaming_segments(self, new_text: str, tools: Sequence[Any]) -> list[Any]:
        return [_result(self._read(new_text, False, tools))]

    def finish(self, tools: Sequence[Any]) -> Any:
        return _result(self._read("", True, tools))


def _result(part: Part) -> Any:
    calls = [
        CallItem(tool_index=call.number, id=call.id, name=call.name, parameters=call.arguments)
        for call in part.calls
    ]
    return core_types.StreamingParseResult(normal_text=part.content, calls=calls)
