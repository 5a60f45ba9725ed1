"""vLLM's interface for a parser of whole turns."""

from __future__ import annotations

import bisect
import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from vllm.entrypoints.generate.base.protocol import (
    DeltaFunctionCall,
    DeltaMessage,
    DeltaToolCall,
    FunctionCall,
)
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.entrypoints.openai.responses.utils import should_continue_final_message
from vllm.exceptions import VLLMValidationError
from vllm.parser.abstract_parser import Parser
from vllm.reasoning import ReasoningParser
from vllm.renderers.hf import resolve_chat_template
from vllm.sampling_params import StructuredOutputsParams
from vllm.tool_parsers import ToolParser
from vllm.tool_parsers.utils import get_function_tools
from vllm.v1.structured_output.request import get_structured_output_key

from tokendex.errors import TokendexError, UsageError
from tokendex.servers.turns import NAME, Asked, Plan, Planner, Reader
from tokendex.servers.vllm.backend import constraint_of
from tokendex.structures import thought_tags


class NamedToolParser(ToolParser):
    """What the flag names. vLLM asks it nothing, since a `TurnParser` reads the calls."""

    supports_required_and_named = False


class NamedReasoningParser(ReasoningParser):
    """What the flag names, and the engine asks. A turn's structure holds its thought, so no mask waits."""

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        return True

    @functools.cached_property  # noqa: TID251
    def _tags(self) -> tuple[str, str] | tuple[None, None]:
        """For `thinking_token_budget`. vLLM asks before it has read the flag --chat-template."""
        with contextlib.suppress(TokendexError):
            return thought_tags(self.model_tokenizer, {}) or (None, None)
        return None, None

    @property
    def reasoning_start_str(self) -> str | None:
        return self._tags[0]

    @property
    def reasoning_end_str(self) -> str | None:
        return self._tags[1]


class Templates:
    """Those with which the server renders its prompts. vLLM tells a parser of none."""

    def __init__(self, renderer: Any) -> None:
        self._tokenizer, self._model_config = renderer.renderer.tokenizer, renderer.model_config
        self._given = renderer.chat_template
        self.planner = Planner(self._tokenizer)

    def of(self, request: Any, variables: Mapping[str, Any], with_tools: bool) -> str | None:
        if not hasattr(self._tokenizer, "get_chat_template"):
            return None
        given = getattr(request, "chat_template", None) or variables.get("chat_template") or self._given
        tools: list[Any] | None = [{}] if with_tools else None  # A tokenizer may have a template for them.
        found: str | None = resolve_chat_template(
            self._tokenizer, given, tools, model_config=self._model_config
        )
        return found


class TurnParser(Parser):
    """vLLM makes one to adjust a request, and one more for each of its replies."""

    always_adjust_request = True
    templates: ClassVar[Templates]

    def __init__(self, tokenizer: Any, tools: Any = None, *more: Any, **named: Any) -> None:
        super().__init__(tokenizer, tools, *more, **named)
        self._variables = named.get("chat_template_kwargs") or {}
        self._prompt: Sequence[int] = ()
        self._reader: Reader | None = None
        self._end_of_thought: str | None = None
        self._has_thought = False
        self._thought_tokens: int | None = None

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._prompt = prompt_token_ids

    def is_reasoning_end(self, input_ids: list[int]) -> bool:
        return True

    def adjust_request(self, request: Any) -> Any:
        plan = request.__pydantic_private__[NAME] = self._plan(request)
        if plan is None:
            return request
        request.skip_special_tokens = request.spaces_between_special_tokens = False
        if plan.structure is not None:
            request.stop_token_ids = [*dict.fromkeys([*(request.stop_token_ids or ()), *plan.stop_token_ids])]
            constraint = StructuredOutputsParams(structural_tag=plan.structure)
            if isinstance(request, ResponsesRequest):
                request._parser_structured_outputs = constraint
            else:
                request.structured_outputs, request.response_format = constraint, None
        return request

    def _plan(self, request: Any) -> Plan | None:
        tools = get_function_tools(request.tools) if request.tools and self.tool_parser_cls else []
        if isinstance(request, ResponsesRequest):
            continues = should_continue_final_message(request.input)
        else:
            continues = not request.add_generation_prompt
        constraint = request.extract_structured_outputs()
        asked = Asked(
            self.templates.of(request, self._variables, bool(tools)),
            self._variables,
            self._prompt,
            continues,
            constraint and constraint_of(*get_structured_output_key(constraint)),
            tools,
            request.tool_choice or "none",
            request.parallel_tool_calls,
        )
        try:
            return self.templates.planner.plan(asked)
        except UsageError as error:
            raise VLLMValidationError(str(error)) from None

    def _new_reader(self, request: Any) -> Reader:
        """A request that another server has rendered comes with no plan."""
        kept = request.__pydantic_private__
        plan = kept[NAME] if NAME in kept else self._plan(request)
        self._end_of_thought = plan and plan.form.end_of_thought
        self._has_thought, self._thought_tokens = False, None
        self._reader = Reader(plan)
        return self._reader

    def parse(
        self,
        model_output: str,
        request: Any,
        enable_auto_tools: bool = False,
        model_output_token_ids: Sequence[int] = (),
    ) -> tuple[str | None, str | None, list[FunctionCall] | None]:
        reasoning, content, calls = self._new_reader(request).read(model_output, is_last=True)
        self._has_thought = bool(reasoning)
        functions = [FunctionCall(id=call.id, name=call.name, arguments=call.arguments) for call in calls]
        return reasoning or None, content or (None if calls or reasoning else ""), functions

    def parse_delta(
        self,
        delta_text: str,
        delta_token_ids: list[int],
        request: Any,
        prompt_token_ids: list[int] | None = None,
        *,
        finished: bool,
    ) -> DeltaMessage | None:
        self._prompt = prompt_token_ids or self._prompt
        reasoning, content, calls = (self._reader or self._new_reader(request)).read(delta_text, finished)
        self._has_thought |= bool(reasoning)
        deltas = [
            DeltaToolCall(
                id=call.id,
                type="function",
                index=call.number,
                function=DeltaFunctionCall(name=call.name, arguments=call.arguments),
            )
            for call in calls
        ]
        fields = {
            "reasoning": request.include_reasoning and reasoning,
            "content": content,
            "tool_calls": deltas,
        }
        given = {name: value for name, value in fields.items() if value}  # A stream shows those that are set.
        return DeltaMessage(**given) if given else None

    def count_reasoning_tokens(self, token_ids: Sequence[int]) -> int:
        """Up to the one that closes the thought. A stream may ask after each chunk."""
        if not (self._has_thought and self._reader and (close := self._end_of_thought)):
            return 0
        if self._reader.is_thinking:
            return len(token_ids)
        if self._thought_tokens is None:
            decode = functools.partial(self.model_tokenizer.decode, skip_special_tokens=False)
            self._thought_tokens = bisect.bisect(
                range(len(token_ids)), False, key=lambda count: close in decode(list(token_ids[:count]))
            )
        return self._thought_tokens
