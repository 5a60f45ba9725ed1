"""For the back end and the logits processor alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.v1.engine import FinishReason
from vllm.v1.engine.output_processor import RequestState

from tokendex.servers.metrics import count
from tokendex.servers.patching import Function, Patches

patches = Patches()


@patches.wrap(RequestState)
def make_request_output(
    original: Function,
    self: Any,
    new_token_ids: Any,
    pooling_output: Any,
    finish_reason: Any,
    stop_reason: Any,
    *more: Any,
    **named: Any,
) -> Any:
    """vLLM reports `stop` for any EOS or stop string, and every API passes that on. A cut is `length`.

    The other patches give a request `tokendex_is_cut`, a function of it and of its stop token or string.
    """
    is_cut = finish_reason == FinishReason.STOP and getattr(self, "tokendex_is_cut", None)
    if is_cut and is_cut(self, stop_reason):
        finish_reason = FinishReason.LENGTH
    return original(self, new_token_ids, pooling_output, finish_reason, stop_reason, *more, **named)


def refuse_beam_search(among: Patches, is_constrained: Callable[[Any], object]) -> None:
    @among.wrap(ChatCompletionRequest, CompletionRequest)
    def to_beam_search_params(original: Function, self: Any, *more: Any, **named: Any) -> Any:
        """The HTTP server drops every constraint of a beam search, and says nothing."""
        if is_constrained(self):
            count("refusals")
            raise VLLMValidationError(
                "tokendex: vLLM cannot constrain a beam search. Drop use_beam_search, or the constraint.",
                parameter="use_beam_search",
            )
        return original(self, *more, **named)
