"""For the logits processor. They change only a request that has its arguments."""

from __future__ import annotations

import asyncio
import functools
from typing import Any

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.exceptions import VLLMValidationError
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.output_processor import OutputProcessor

from tokendex.generation import Constraint, Generation
from tokendex.servers.patching import Function, Patches, ServerChanged
from tokendex.servers.stops import stop_string_ends
from tokendex.servers.vllm.extra_args import check_request, checked, request_arguments, request_constraint
from tokendex.servers.vllm.installed import callers_model_config, model_vocabulary
from tokendex.servers.vllm.patches.shared import refuse_beam_search

patches = Patches()
refuse_beam_search(patches, lambda request: request_arguments(request.vllm_xargs))


@patches.wrap(ChatCompletionRequest, CompletionRequest)
def to_sampling_params(original: Function, self: Any, *more: Any, **named: Any) -> Any:
    """vLLM ignores a field that it does not know."""
    for name in request_arguments(self.model_extra):
        raise VLLMValidationError(f"tokendex: vLLM ignores the field {name!r:.80}. Put it in vllm_xargs.")
    return original(self, *more, **named)


@patches.wrap(AsyncLLM)
async def add_request(
    original: Function, self: Any, request_id: str, prompt: Any, params: Any, *more: Any, **named: Any
) -> Any:
    """The processor's `validate_params` is called on the event loop, which a compile would hold up."""
    if request_arguments(getattr(params, "extra_args", None)):
        try:
            await asyncio.to_thread(check_request, params, self.model_config)
        except ValueError as error:
            raise VLLMValidationError(str(error)) from error
    mark = checked.set(params)
    try:
        return await original(self, request_id, prompt, params, *more, **named)
    finally:
        checked.reset(mark)


@patches.wrap(OutputProcessor, name="add_request")
def watch_request(original: Function, self: Any, request: Any, *more: Any, **named: Any) -> None:
    """A logits processor cannot set a finish reason, so the front end follows each finished output again."""
    params, constraint = request.sampling_params, None
    if params and request_arguments(params.extra_args):
        if (config := callers_model_config()) is None:
            raise ServerChanged("tokendex cannot find this vLLM's model. It is tested on vLLM 0.33 and 0.35.")
        constraint = request_constraint(params, model_vocabulary(config))
    original(self, request, *more, **named)
    if constraint and (state := self.request_states.get(request.request_id)):
        state.tokendex_is_cut = functools.partial(_is_cut, constraint)


def _is_cut(constraint: Constraint, state: Any, stop: int | str | None) -> bool:
    output, stops = list(state.detokenizer.output_token_ids), [stop] if isinstance(stop, str) else []
    ends = stop_string_ends(constraint.index.vocabulary, output, 1, stops)
    generation = Generation(constraint, state.prompt_token_ids or ())
    return not generation.advance_all(output) or generation.is_cut([0] if ends is None else ends)
