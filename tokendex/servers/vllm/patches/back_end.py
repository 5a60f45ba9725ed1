"""For the back end. vLLM has no registry of them, and tells one little about a request."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.entrypoints.openai.completion.protocol import CompletionRequest
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.exceptions import VLLMValidationError
from vllm.outputs import RequestError
from vllm.parser.abstract_parser import DelegatingParser
from vllm.sampling_params import SamplingParams
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.engine import FinishReason
from vllm.v1.engine.output_processor import OutputProcessor
from vllm.v1.request import RequestStatus
from vllm.v1.structured_output import ConstraintBounds, StructuredOutputManager, backend_xgrammar

from tokendex.errors import UsageError
from tokendex.servers.patching import Function, Patches
from tokendex.servers.requests import keep_constraint, tools_to_enforce
from tokendex.servers.settings import read_settings
from tokendex.servers.stops import stop_string_ends
from tokendex.servers.vllm.backend import Backend
from tokendex.servers.vllm.patches.shared import refuse_beam_search

NAME = "tokendex"
_PROCESSOR_KEYS = {"tokendex_regex", "tokendex_schema"}
_CLOSED, _INTERRUPTED = _MARKS = "tokendex: closed by the budget", "tokendex: cut by a stop string"

patches = Patches()
patches.need(ConstraintBounds, "grammar_start", "constraint_start")
patches.need(RequestError, "to_exception")
refuse_beam_search(patches, lambda request: request.extract_structured_outputs() is not None)


@patches.wrap(ChatCompletionRequest, CompletionRequest, ResponsesRequest)
def extract_structured_outputs(original: Function, self: Any) -> Any:
    """vLLM drops a constraint that is in the wrong place, and says nothing."""
    formats = self.model_dump(include={"response_format", "text"}, by_alias=True, exclude_none=True)
    try:
        keep_constraint(self, (self.model_extra or {}) | formats)
    except UsageError as error:
        raise VLLMValidationError(str(error)) from None
    return original(self)


@patches.wrap(DelegatingParser)
def adjust_request(original: Function, self: Any, request: Any) -> Any:
    """It turns the tools into a constraint as they are. The prompt and the reply keep the client's own."""
    tools = request.tools
    try:
        request.tools = tools and tools_to_enforce(tools, request.tool_choice)
    except UsageError as error:
        raise VLLMValidationError(str(error), parameter="tools") from None
    adjusted = original(self, request)
    adjusted.tools = request.tools = tools
    return adjusted


@patches.wrap(SamplingParams)
def _validate_structured_outputs(
    original: Function, self: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any
) -> None:
    """It picks the back end. On the event loop we compile nothing: the engine's refusal is a 400 too."""
    if not model_config.logits_processors and _PROCESSOR_KEYS & (self.extra_args or {}).keys():
        raise VLLMValidationError(
            "tokendex: this server has no logits processor, so vllm_xargs constrains nothing. "
            "Pass the constraint as structured_outputs or response_format."
        )
    original(self, model_config, structured_outputs_config and SimpleNamespace(backend=NAME), tokenizer)
    if structured_outputs_config is not None and self.structured_outputs is not None:
        # An engine that has not loaded us fails on this name, where it would serve "xgrammar".
        self.structured_outputs._backend = NAME


@patches.wrap(backend_xgrammar)
def validate_xgrammar_grammar(original: Function, sampling_params: Any) -> None:
    """After its own checks, vLLM tries the request on XGrammar, which refuses more than we do."""


@patches.wrap(StructuredOutputManager, name="__init__")
def add_backend(original: Function, self: Any, vllm_config: Any) -> None:
    """A tokenizer that we cannot read stops the start. Within `_get_backend`, it would fail a live engine."""
    original(self, vllm_config)
    model = vllm_config.model_config
    if not model.skip_tokenizer_init and model.runner_type == "generate":
        self.backends[NAME] = Backend(vllm_config, self.tokenizer, model.get_vocab_size(), read_settings())


@patches.wrap(StructuredOutputManager)
def _get_backend(original: Function, self: Any, backend_name: str) -> Any:
    """It knows only vLLM's own."""
    return self.backends[NAME]


@patches.wrap(StructuredOutputManager)
def _create_grammar(original: Function, request: Any, backend: Any) -> Any:
    """A back end is not told `max_tokens`."""
    grammar = original(request, backend)
    grammar.begin(_most_output_tokens(backend.vllm_config, request))
    return grammar


@patches.wrap(StructuredOutputManager)
def _get_constraint_bounds(
    original: Function,
    self: Any,
    request: Any,
    spec_tokens: Sequence[int],
    spec_tokens_committed: bool = False,
) -> Any:
    """Nor is it told how many of them the thought took."""
    bounds = original(self, request, spec_tokens, spec_tokens_committed)
    if self.reasoner_cls is not None and bounds.grammar_start <= len(spec_tokens):
        grammar = request.structured_output_request.grammar
        if not grammar.taken:
            before = request.num_output_tokens - (len(spec_tokens) if spec_tokens_committed else 0)
            left = _most_output_tokens(self.vllm_config, request) - before - bounds.grammar_start
            grammar.begin(left, spec_tokens[bounds.grammar_start : bounds.constraint_start])
    return bounds


def _most_output_tokens(vllm_config: Any, request: Any) -> int:
    return int(min(vllm_config.model_config.max_model_len - request.num_prompt_tokens, request.max_tokens))


@patches.wrap(StructuredOutputManager)
def accept_tokens(original: Function, self: Any, request: Any, new_token_ids: list[int]) -> bool:
    """Only the engine can tell a cut, and only the front end applies stop strings. So this leaves a mark.

    The scheduler calls it after its own check for a stop, and before it reads the finish reason.
    """
    if not original(self, request, new_token_ids):
        return False
    if not request.use_structured_output:
        return True
    grammar = request.structured_output_request.grammar
    if stops := request.sampling_params.stop:
        if request.stop_reason == _INTERRUPTED:
            request.stop_reason = None
        vocabulary = grammar.constraint.index.vocabulary
        ends = stop_string_ends(vocabulary, request.output_token_ids, len(new_token_ids), stops)
        if ends is not None and grammar.is_cut(ends):
            request.stop_reason = _INTERRUPTED
    if request.status == RequestStatus.FINISHED_STOPPED and grammar.is_cut():
        request.status, request.stop_reason = RequestStatus.FINISHED_LENGTH_CAPPED, _CLOSED
    return True


@patches.wrap(OutputProcessor)
def process_outputs(
    original: Function, self: Any, engine_core_outputs: list[Any], *more: Any, **named: Any
) -> Any:
    """The front end takes the mark out. It lasts for one step, as `min_tokens` can overrule a stop string."""
    marked = []
    for output in engine_core_outputs:
        if output.stop_reason in _MARKS and (state := self.request_states.get(output.request_id)):
            if output.stop_reason == _CLOSED:
                output.finish_reason = FinishReason.STOP  # So that its EOS stays out of the text.
            output.stop_reason, state.tokendex_is_cut = None, lambda state, stop: True
            marked.append(state)
    processed = original(self, engine_core_outputs, *more, **named)
    for state in marked:
        state.tokendex_is_cut = None
    return processed


@patches.wrap(Scheduler)
def update_from_output(original: Function, self: Any, *more: Any, **named: Any) -> Any:
    """vLLM ends a request whose grammar refuses a token, but as an internal error with no message."""
    outputs_by_client = original(self, *more, **named)
    backend = self.structured_output_manager.backends.get(NAME)
    if backend is not None and backend.failures:
        for outputs in outputs_by_client.values():
            for output in outputs.outputs:
                if output.finish_reason == FinishReason.ERROR and output.request_id in backend.failures:
                    output.error = RequestError("validation_error", backend.failures[output.request_id])
        backend.failures.clear()
    return outputs_by_client
