"""Check and compile a request as vLLM admits it, so that the worker finds its index on disk."""

from __future__ import annotations

import asyncio
import functools
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from tokendex.errors import TokendexError, UsageError
from tokendex.processors.serving import for_client, refuse_beam_search, sharing_the_gil
from tokendex.processors.vllm.finish_reasons import report_cuts
from tokendex.processors.vllm.installed import installed, model_vocabulary
from tokendex.processors.vllm.requests import request_arguments, request_constraint
from tokendex.tokenizers import Vocabulary

# The arguments of the other processors, as their errors name them.
_UNPREFIXED = re.compile(r"\b(?=max_new_tokens|max_thinking_tokens|start_after|blank_lines)")

# The parameters that this task has checked off the event loop.
_checked: ContextVar[Any] = ContextVar("checked", default=None)


def check_request(sampling_params: Any, model_config: Any) -> None:
    """Raise a `ValueError` for a bad request. The configuration is None where it cannot be found."""
    if not request_arguments(sampling_params.extra_args) or _checked.get() is sampling_params:
        return
    if getattr(sampling_params, "structured_outputs", None) is not None:
        raise ValueError("tokendex: a request cannot also use structured_outputs. Drop one of the two.")
    if model_config is not None:
        report_cuts()
    try:
        with sharing_the_gil():
            if model_config is not None:
                request_constraint(sampling_params, model_vocabulary(model_config))
            else:
                request_constraint(sampling_params, _single_bytes(), knows_tokens=False)
    except UsageError as error:  # It is about the arguments, and quotes no pattern or schema.
        raise ValueError(_UNPREFIXED.sub("tokendex_", for_client(error))) from error
    except (TokendexError, TypeError, ValueError) as error:
        raise ValueError(for_client(error)) from error


def patch_http_server() -> None:
    """Only in a process that has loaded it. A version that lacks a part goes on without that patch."""
    engine = getattr(sys.modules.get("vllm.v1.engine.async_llm"), "AsyncLLM", None)
    if engine is None:
        return
    _check_off_the_event_loop(engine, [*installed("VLLMValidationError", "vllm.exceptions"), ValueError][0])
    if installed("CompletionRequest", "vllm.entrypoints.openai.completion.protocol"):
        refuse_beam_search(lambda request: bool(request_arguments(request.vllm_xargs)))
        _refuse_misplaced_arguments()


def _refuse_misplaced_arguments() -> None:
    """vLLM ignores a field that it does not know."""
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
    from vllm.entrypoints.openai.completion.protocol import CompletionRequest
    from vllm.exceptions import VLLMValidationError

    def guarded(convert: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(convert)
        def to_sampling_params(request: Any, *arguments: Any, **options: Any) -> Any:
            for name in request_arguments(request.model_extra):
                raise VLLMValidationError(
                    f"tokendex: vLLM ignores the field {name!r:.80}. Put it in vllm_xargs."
                )
            return convert(request, *arguments, **options)

        return to_sampling_params

    for kind in ChatCompletionRequest, CompletionRequest:
        kind.to_sampling_params = guarded(kind.to_sampling_params)


def _check_off_the_event_loop(engine: Any, refusal: type[Exception]) -> None:
    """`validate_params` is called on the loop, and cannot wait."""
    add = engine.add_request

    @functools.wraps(add)
    async def add_request(
        self: Any, request_id: str, prompt: Any, params: Any, *more: Any, **named: Any
    ) -> Any:
        if request_arguments(getattr(params, "extra_args", None)):
            try:
                await asyncio.to_thread(check_request, params, self.model_config)
            except ValueError as error:
                raise refusal(str(error)) from error
        mark = _checked.set(params)
        try:
            return await add(self, request_id, prompt, params, *more, **named)
        finally:
            _checked.reset(mark)

    engine.add_request = add_request


@functools.cache
def _single_bytes() -> Vocabulary:
    """A stand-in when the tokenizer is unknown. It shows every fault that is the pattern's own."""
    return Vocabulary([*(bytes([byte]) for byte in range(256)), b""], [256])
