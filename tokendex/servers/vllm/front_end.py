"""Check a request in vLLM's HTTP server, before it becomes sampling parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.exceptions import VLLMValidationError
from vllm.parser.abstract_parser import DelegatingParser

from tokendex.errors import UsageError
from tokendex.processors import refuse_beam_search
from tokendex.servers.requests import keep_constraint, tools_to_enforce


def check_requests() -> None:
    for kind in ChatCompletionRequest, CompletionRequest, ResponsesRequest:
        kind.extract_structured_outputs = _checked(kind.extract_structured_outputs)
    refuse_beam_search(lambda request: request.extract_structured_outputs() is not None)
    adjust = DelegatingParser.adjust_request

    def adjust_request(parser: Any, request: Any) -> Any:
        """It turns the tools into a constraint. The prompt and the reply keep the client's own."""
        tools = request.tools
        try:
            request.tools = tools and tools_to_enforce(tools, request.tool_choice)
        except UsageError as error:
            raise VLLMValidationError(str(error), parameter="tools") from None
        adjusted = adjust(parser, request)
        adjusted.tools = request.tools = tools
        return adjusted

    DelegatingParser.adjust_request = adjust_request


def _checked(extract: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def extract_structured_outputs(request: Any) -> Any:
        formats = request.model_dump(include={"response_format", "text"}, by_alias=True, exclude_none=True)
        try:
            keep_constraint(request, (request.model_extra or {}) | formats)
        except UsageError as error:
            raise VLLMValidationError(str(error)) from None
        return extract(request)

    return extract_structured_outputs
