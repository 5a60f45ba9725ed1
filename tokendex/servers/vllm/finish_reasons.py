"""A request that the budget closed, or that a stop string cut, ends with `length`.

The engine has the grammar, and the front end strips the last token and finds stop strings. So the engine
leaves a mark in an output's `stop_reason`, and the front end takes it out.
"""

from __future__ import annotations

from typing import Any

from vllm.v1.engine import FinishReason
from vllm.v1.engine.output_processor import OutputProcessor
from vllm.v1.request import RequestStatus
from vllm.v1.structured_output import StructuredOutputManager

from tokendex.processors import report_cut, stop_string_places

_CLOSED, _INTERRUPTED = _MARKS = "tokendex: closed by the budget", "tokendex: cut by a stop string"


def report_cuts() -> None:
    accept = StructuredOutputManager.accept_tokens
    process = OutputProcessor.process_outputs

    def accept_tokens(manager: Any, request: Any, new_token_ids: list[int]) -> bool:
        """The scheduler calls it after its own check for a stop, and before it reads the finish reason."""
        if not accept(manager, request, new_token_ids):
            return False
        if request.use_structured_output:
            _mark(request, len(new_token_ids))
        return True

    def process_outputs(processor: Any, engine_core_outputs: list[Any], *more: Any, **named: Any) -> Any:
        states = processor.request_states
        marked = []
        for output in engine_core_outputs:
            if output.stop_reason in _MARKS and (state := states.get(output.request_id)) is not None:
                if output.stop_reason == _CLOSED:
                    output.finish_reason = FinishReason.STOP  # So that its EOS stays out of the text.
                output.stop_reason = None
                report_cut(state, lambda stop: True)
                marked.append(state)
        processed = process(processor, engine_core_outputs, *more, **named)
        for state in marked:  # `min_tokens` can keep a stop string from stopping its request.
            vars(state).pop("make_request_output", None)
        return processed

    StructuredOutputManager.accept_tokens = accept_tokens
    OutputProcessor.process_outputs = process_outputs


def _mark(request: Any, fresh: int) -> None:
    grammar, stops = request.structured_output_request.grammar, request.sampling_params.stop
    if stops:
        if request.stop_reason == _INTERRUPTED:
            request.stop_reason = None
        places = stop_string_places(
            grammar.constraint.index.vocabulary, request.output_token_ids, fresh, stops
        )
        if places is not None and grammar.is_cut(places):
            request.stop_reason = _INTERRUPTED
    if request.status == RequestStatus.FINISHED_STOPPED and grammar.is_cut():
        request.status, request.stop_reason = RequestStatus.FINISHED_LENGTH_CAPPED, _CLOSED
