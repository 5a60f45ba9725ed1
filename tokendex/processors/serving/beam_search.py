"""vLLM's HTTP server drops every constraint of a request with `use_beam_search`, and says nothing."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any


def refuse_beam_search(is_constrained: Callable[[Any], bool]) -> None:
    """From now on, such a request gets a 400."""
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
    from vllm.entrypoints.openai.completion.protocol import CompletionRequest
    from vllm.exceptions import VLLMValidationError

    def guarded(convert: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(convert)
        def to_beam_search_params(request: Any, *arguments: Any, **options: Any) -> Any:
            if is_constrained(request):
                raise VLLMValidationError(
                    "tokendex: vLLM cannot constrain a beam search. Drop use_beam_search, or the constraint.",
                    parameter="use_beam_search",
                )
            return convert(request, *arguments, **options)

        return to_beam_search_params

    for kind in ChatCompletionRequest, CompletionRequest:
        kind.to_beam_search_params = guarded(kind.to_beam_search_params)
