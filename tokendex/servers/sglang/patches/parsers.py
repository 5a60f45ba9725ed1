"""For the parsers. SGLang asks a parser for a constraint without the prompt, the template or the format."""

from __future__ import annotations

from typing import Any

from sglang.srt.entrypoints.openai.protocol import ResponsesRequest
from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.sampling.sampling_params import set_request_reasoning_in_grammar

from tokendex.errors import UsageError
from tokendex.servers.compiler import Kind
from tokendex.servers.patching import Function, Patches
from tokendex.servers.sglang.parsers import CallItem, Planned, planner_for, template_of
from tokendex.servers.turns import NAME, Asked, check_names

_KINDS: dict[str, Kind] = {
    "json_schema": "json",
    "regex": "regex",
    "ebnf": "grammar",
    "structural_tag": "structural_tag",
}

patches = Patches()


@patches.wrap(OpenAIServingChat, name="__init__")
def start(original: Function, self: Any, tokenizer_manager: Any, template_manager: Any) -> None:
    """A template that cannot be learnt stops the start, and not each request."""
    original(self, tokenizer_manager, template_manager)
    if NAME not in (self.tool_call_parser, self.reasoning_parser):
        return
    check_names(self.tool_call_parser, self.reasoning_parser)
    if own := self.chat_encoding_spec or template_manager.chat_template_name:
        raise UsageError(
            f"SGLang writes this model's prompts as {own!r}, so tokendex's parsers have no template to learn",
            remedy="Choose other parsers, or give --chat-template a .jinja file",
        )
    tokenizer, variables = tokenizer_manager.tokenizer, self.default_chat_template_kwargs
    planner_for(tokenizer).check(template_of(tokenizer, variables), variables, self.tool_call_parser == NAME)


@patches.wrap(OpenAIServingChat)
def _process_messages(original: Function, self: Any, request: Any, *more: Any, **named: Any) -> Any:
    """With this flag, each API calls the next method once it has the prompt and the sampling parameters."""
    result = original(self, request, *more, **named)
    result.uses_response_template |= self.reasoning_parser == NAME
    return result


@patches.wrap(OpenAIServingChat)
def _set_response_parser_context(
    original: Function, self: Any, request: Any, adapted_request: Any, *more: Any, **named: Any
) -> None:
    """It gives SGLang's own parsers of whole turns their grammar. It is the one place that has all."""
    if self.reasoning_parser != NAME:
        original(self, request, adapted_request, *more, **named)
        return
    tokenizer, params = self.tokenizer_manager.tokenizer, adapted_request.sampling_params
    planned = request._response_parser_prefix = Planned()
    tools = named["tools"] if self.tool_call_parser else []
    plan = planned.plan = planner_for(tokenizer).plan(_asked(tokenizer, request, adapted_request, tools))
    adapted_request.require_reasoning = bool(plan and plan.reasoning)
    if plan is None:
        return
    params.update(skip_special_tokens=False, spaces_between_special_tokens=False)
    if plan.tools and not isinstance(request, ResponsesRequest):
        request.separate_reasoning = True
    if plan.structure is not None:
        params.update(dict.fromkeys(_KINDS), structural_tag=plan.structure)
        params["stop_token_ids"] = [*{*(params.get("stop_token_ids") or ()), *plan.stop_token_ids}]
        set_request_reasoning_in_grammar(params, adapted_request.require_reasoning)


def _asked(tokenizer: Any, request: Any, adapted_request: Any, tools: list[Any]) -> Asked:
    if isinstance(request, ResponsesRequest):
        choice, continues = request.effective_tool_choice(), False
        effort = request.reasoning and request.reasoning.effort
    else:
        choice, effort = request.tool_choice, request.reasoning_effort
        continues = request.continue_final_message and request.messages[-1].role == "assistant"
    variables = ({"reasoning_effort": effort} if effort else {}) | (request.chat_template_kwargs or {})
    params = adapted_request.sampling_params
    given = [(kind, params[name]) for name, kind in _KINDS.items() if params.get(name) is not None]
    if len(given) > 1:
        raise UsageError("tokendex: a request can have only one of response_format, regex and ebnf.")
    return Asked(
        template_of(tokenizer, variables),
        variables,
        adapted_request.text or adapted_request.input_ids,
        continues,
        given[0] if given else None,
        tools,
        choice,
        request.parallel_tool_calls,
    )


@patches.wrap(ReasoningParser, name="__init__")
def plan_reasoning(
    original: Function,
    self: Any,
    model_type: Any = None,
    stream_reasoning: bool = True,
    force_reasoning: bool | None = None,
    request: Any = None,
    *more: Any,
    **named: Any,
) -> None:
    """It passes the prompt's end only to SGLang's own detectors."""
    original(self, model_type, stream_reasoning, force_reasoning, request, *more, **named)
    if isinstance(prefix := getattr(request, "_response_parser_prefix", None), Planned):
        self.detector.planned = prefix


@patches.wrap(FunctionCallParser, name="__init__")
def plan_calls(original: Function, self: Any, *more: Any, **named: Any) -> None:
    """So does this."""
    original(self, *more, **named)
    if isinstance(prefix := named.get("prefix"), Planned):
        self.detector.planned = prefix


@patches.wrap(OpenAIServingChat)
def _process_tool_call_id(original: Function, self: Any, call_item: Any, history_tool_calls_cnt: int) -> Any:
    """Some templates refuse SGLang's ids when the calls come back in a later request."""
    if isinstance(call_item, CallItem):
        return call_item.id
    return original(self, call_item, history_tool_calls_cnt)
