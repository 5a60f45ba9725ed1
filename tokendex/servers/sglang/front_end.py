"""Check a request in SGLang's HTTP server, before it becomes sampling parameters."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

from sglang.srt.entrypoints.openai import serving_chat
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, CompletionRequest, ResponsesRequest
from sglang.srt.entrypoints.openai.serving_base import OpenAIServingBase
from sglang.srt.entrypoints.openai.serving_responses import OpenAIServingResponses
from sglang.srt.function_call.function_call_parser import FunctionCallParser

from tokendex.errors import UsageError
from tokendex.servers.requests import keep_constraint, tools_to_enforce


@functools.cache
def check_requests() -> None:
    OpenAIServingBase.handle_request = _checked(OpenAIServingBase.handle_request)
    OpenAIServingResponses.create_responses = _checked(OpenAIServingResponses.create_responses)
    of_parser = FunctionCallParser.get_structure_constraint
    of_tools = serving_chat.get_json_schema_constraint

    # These turn the tools into a constraint. The prompt and the reply keep the client's own.
    def get_structure_constraint(parser: Any, tool_choice: Any, *more: Any, **named: Any) -> Any:
        parser = copy.copy(parser)
        parser.tools = tools_to_enforce(parser.tools, tool_choice)
        return of_parser(parser, tool_choice, *more, **named)

    def get_json_schema_constraint(tools: Any, tool_choice: Any, *more: Any, **named: Any) -> Any:
        return of_tools(tools_to_enforce(tools, tool_choice), tool_choice, *more, **named)

    FunctionCallParser.get_structure_constraint = get_structure_constraint
    serving_chat.get_json_schema_constraint = get_json_schema_constraint


def _checked(handle: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(handle)
    async def checked(serving: Any, request: Any, raw_request: Any = None, *more: Any, **named: Any) -> Any:
        """SGLang's models drop the fields that they do not know, so only the body still has them."""
        if raw_request is not None and type(request) in (
            ChatCompletionRequest,
            CompletionRequest,
            ResponsesRequest,
        ):
            try:
                keep_constraint(request, await raw_request.json())
            except UsageError as error:
                return serving.create_error_response(str(error))
        return await handle(serving, request, raw_request, *more, **named)

    return checked
