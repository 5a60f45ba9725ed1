"""vLLM has no registry of back ends, so these wrap its own methods. Each keeps what the method did."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from vllm.exceptions import VLLMValidationError
from vllm.outputs import RequestError
from vllm.sampling_params import SamplingParams
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.engine import FinishReason
from vllm.v1.structured_output import StructuredOutputManager, backend_xgrammar

from tokendex.servers.settings import read_settings
from tokendex.servers.vllm.backend import Backend
from tokendex.servers.vllm.finish_reasons import report_cuts
from tokendex.servers.vllm.front_end import check_requests

NAME = "tokendex"
_PROCESSOR_KEYS = {"tokendex_regex", "tokendex_schema"}


@functools.cache  # vLLM may load a plug-in more than once.
def patch_vllm() -> None:
    read_settings()  # A bad one stops the front end too.
    _admit_requests()
    _provide_backend()
    _set_budgets()
    _report_failed_steps()
    report_cuts()
    check_requests()


def _admit_requests() -> None:
    """This runs on the event loop, so it compiles nothing. The engine's own refusal is a 400 too."""
    validate = SamplingParams._validate_structured_outputs

    def validate_structured_outputs(params: Any, model_config: Any, config: Any, tokenizer: Any) -> None:
        if not model_config.logits_processors and _PROCESSOR_KEYS & (params.extra_args or {}).keys():
            raise VLLMValidationError(
                "tokendex: this server has no logits processor, so vllm_xargs constrains nothing. "
                "Pass the constraint as structured_outputs or response_format."
            )
        validate(params, model_config, config and SimpleNamespace(backend=NAME), tokenizer)
        if config is not None and params.structured_outputs is not None:
            # An engine that has not loaded us fails on this name, where it would serve "xgrammar".
            params.structured_outputs._backend = NAME

    SamplingParams._validate_structured_outputs = validate_structured_outputs
    # After its own checks, vLLM tries the request on XGrammar, which refuses more than we do.
    backend_xgrammar.validate_xgrammar_grammar = lambda params: None


def _provide_backend() -> None:
    initialise = StructuredOutputManager.__init__

    def __init__(manager: Any, vllm_config: Any) -> None:
        initialise(manager, vllm_config)
        model = vllm_config.model_config
        # A tokenizer that we cannot read stops the start. Within `_get_backend`, it would fail a live engine.
        if not model.skip_tokenizer_init and model.runner_type == "generate":
            size = model.get_vocab_size()
            manager.backends[NAME] = Backend(vllm_config, manager.tokenizer, size, read_settings())

    StructuredOutputManager.__init__ = __init__
    StructuredOutputManager._get_backend = lambda manager, name: manager.backends[NAME]


def _set_budgets() -> None:
    """A back end is told neither `max_tokens` nor how many of them the reasoning took."""
    create_grammar = StructuredOutputManager._create_grammar
    get_bounds = StructuredOutputManager._get_constraint_bounds

    def _create_grammar(manager: Any, request: Any, backend: Backend) -> Any:
        grammar = create_grammar(request, backend)
        grammar.begin(_most_output_tokens(manager, request))
        return grammar

    def _get_constraint_bounds(
        manager: Any, request: Any, spec_tokens: Sequence[int], spec_tokens_committed: bool = False
    ) -> Any:
        bounds = get_bounds(manager, request, spec_tokens, spec_tokens_committed)
        if manager.reasoner_cls is not None and bounds.grammar_start <= len(spec_tokens):
            grammar = request.structured_output_request.grammar
            if not grammar.taken:
                before = request.num_output_tokens - (len(spec_tokens) if spec_tokens_committed else 0)
                left = _most_output_tokens(manager, request) - before - bounds.grammar_start
                grammar.begin(left, spec_tokens[bounds.grammar_start : bounds.constraint_start])
        return bounds

    StructuredOutputManager._create_grammar = _create_grammar
    StructuredOutputManager._get_constraint_bounds = _get_constraint_bounds


def _most_output_tokens(manager: Any, request: Any) -> int:
    room: int = manager.vllm_config.model_config.max_model_len - request.num_prompt_tokens
    return min(room, int(request.max_tokens))


def _report_failed_steps() -> None:
    """vLLM ends a request whose grammar refuses a token, but as an internal error with no message."""
    update = Scheduler.update_from_output

    def update_from_output(scheduler: Any, *arguments: Any, **options: Any) -> Any:
        outputs_by_client = update(scheduler, *arguments, **options)
        backend = scheduler.structured_output_manager.backends.get(NAME)
        if backend is not None and backend.failures:
            for outputs in outputs_by_client.values():
                for output in outputs.outputs:
                    if output.finish_reason == FinishReason.ERROR and output.request_id in backend.failures:
                        output.error = RequestError("validation_error", backend.failures[output.request_id])
            backend.failures.clear()
        return outputs_by_client

    Scheduler.update_from_output = update_from_output
