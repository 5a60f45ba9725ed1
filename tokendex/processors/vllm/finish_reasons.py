"""A request whose answer was cut ends with `length`.

A logits processor cannot set a finish reason, so vLLM's front end follows each finished output again.
"""

from __future__ import annotations

import functools
from typing import Any

from tokendex.generation import Constraint, Generation
from tokendex.processors.callers import vllm_model_config
from tokendex.processors.serving import report_cut, stop_string_places
from tokendex.processors.vllm.installed import installed, model_vocabulary
from tokendex.processors.vllm.requests import request_arguments, request_constraint


@functools.cache
def report_cuts() -> None:
    for kind in installed("OutputProcessor", "vllm.v1.engine.output_processor"):
        _watch_requests(kind)


def _watch_requests(kind: Any) -> None:
    add = kind.add_request

    @functools.wraps(add)
    def add_request(processor: Any, request: Any, *more: Any, **named: Any) -> None:
        params = request.sampling_params
        config = vllm_model_config() if params and request_arguments(params.extra_args) else None
        constraint = config and request_constraint(params, model_vocabulary(config))
        add(processor, request, *more, **named)
        if constraint is not None:
            state = processor.request_states[request.request_id]
            report_cut(state, functools.partial(_is_cut, constraint, state))

    kind.add_request = add_request


def _is_cut(constraint: Constraint, state: Any, stop: int | str | None) -> bool:
    output = list(state.detokenizer.output_token_ids)
    places = (
        stop_string_places(constraint.index.vocabulary, output, 1, [stop]) if isinstance(stop, str) else None
    )
    generation = Generation(constraint, state.prompt_token_ids or ())
    return not generation.advance_all(output) or generation.is_cut([0] if places is None else places)
