"""SGLang's HTTP server drops some constraints before they become sampling parameters."""

from __future__ import annotations

import copy
from typing import Any

from sglang.srt.entrypoints.openai import serving_chat
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, CompletionRequest, ResponsesRequest
from sglang.srt.entrypoints.openai.serving_base import OpenAIServingBase
from sglang.srt.entrypoints.openai.serving_responses import OpenAIServingResponses
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.managers.tokenizer_manager import TokenizerManager

from tokendex.errors import UsageError
from tokendex.servers.patching import Function, Patches
from tokendex.servers.requests import keep_constraint, tools_to_enforce

_CONSTRAINED = ChatCompletionRequest, CompletionRequest, ResponsesRequest

patches = Patches()


@patches.wrap(OpenAIServingBase, name="handle_request")
@patches.wrap(OpenAIServingResponses)
async def create_responses(original: Function, self: Any, request: Any, raw_request: Any = None) -> Any:
    """SGLang's models drop the fields that they do not know, so only the body still has them."""
    if raw_request is not None and type(request) in _CONSTRAINED:
        try:
            keep_constraint(request, await raw_request.json())
        except UsageError as error:
            return self.create_error_response(str(error))
    return await original(self, request, raw_request)


@patches.wrap(TokenizerManager)
def config_value(original: Function, self: Any, name: str) -> Any:
    """Some models' calls and turns get a structural tag only under XGrammar's name, though we take it too."""
    value = original(self, name)
    return "xgrammar" if (name, value) == ("grammar_backend", "tokendex") else value


@patches.wrap(FunctionCallParser)
def get_structure_constraint(
    original: Function, self: Any, tool_choice: Any, *more: Any, **named: Any
) -> Any:
    """It turns the tools into a constraint as they are. The prompt and the reply keep the client's own."""
    parser = copy.copy(self)
    parser.tools = tools_to_enforce(parser.tools, tool_choice)
    return original(parser, tool_choice, *more, **named)


@patches.wrap(serving_chat)
def get_json_schema_constraint(
    original: Function, tools: Any, tool_choice: Any, *more: Any, **named: Any
) -> Any:
    """The same, for a parser that has no structure."""
    return original(tools_to_enforce(tools, tool_choice), tool_choice, *more, **named)
