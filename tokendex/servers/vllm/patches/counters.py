"""For the counters. The front end counts how requests end, since an engine may be on another machine."""

from __future__ import annotations

from typing import Any

from vllm.v1.engine import FinishReason
from vllm.v1.engine.output_processor import OutputProcessor, RequestState

from tokendex.servers.metrics import count
from tokendex.servers.patching import Function, Patches
from tokendex.servers.remedies import is_refusal

patches = Patches()


@patches.wrap(OutputProcessor)
def add_request(original: Function, self: Any, request: Any, *more: Any, **named: Any) -> None:
    """A request's state does not say whether it is constrained."""
    original(self, request, *more, **named)
    params = request.sampling_params
    if params and params.structured_outputs and (state := self.request_states.get(request.request_id)):
        state.tokendex_is_constrained = True


@patches.wrap(RequestState)
def _new_completion_output(
    original: Function, self: Any, token_ids: Any, finish_reason: Any, *more: Any, **named: Any
) -> Any:
    """Here the reason is the one that the client gets."""
    if finish_reason == FinishReason.LENGTH and getattr(self, "tokendex_is_constrained", False):
        count("cut_answers")
    return original(self, token_ids, finish_reason, *more, **named)


@patches.wrap(OutputProcessor)
def process_outputs(
    original: Function, self: Any, engine_core_outputs: list[Any], *more: Any, **named: Any
) -> Any:
    """What the engine refuses comes as an output's error."""
    for output in engine_core_outputs:
        if output.error is not None and is_refusal(output.error.message):
            count("refusals")
    return original(self, engine_core_outputs, *more, **named)
