"""The structured-output back end for vLLM."""

from tokendex.servers.hooks import require_hooks

_TESTED = "0.35"
_HOOKS = (
    "vllm.sampling_params:SamplingParams._validate_structured_outputs",
    "vllm.v1.structured_output:StructuredOutputManager._get_backend",
    "vllm.v1.structured_output:StructuredOutputManager._create_grammar",
    "vllm.v1.structured_output:StructuredOutputManager._get_constraint_bounds",
    "vllm.v1.structured_output:StructuredOutputManager.accept_tokens",
    "vllm.v1.structured_output:ConstraintBounds.grammar_start",
    "vllm.v1.structured_output.backend_xgrammar:validate_xgrammar_grammar",
    "vllm.v1.core.sched.scheduler:Scheduler.update_from_output",
    "vllm.v1.engine.output_processor:OutputProcessor.process_outputs",
    "vllm.v1.engine.output_processor:RequestState.make_request_output",
    "vllm.parser.abstract_parser:DelegatingParser.adjust_request",
    "vllm.entrypoints.openai.responses.protocol:ResponsesRequest.extract_structured_outputs",
    "vllm.outputs:RequestError.to_exception",
    "vllm.entrypoints.openai.chat_completion.protocol:ChatCompletionRequest.extract_structured_outputs",
    "vllm.entrypoints.openai.completion.protocol:CompletionRequest.extract_structured_outputs",
)


def install() -> None:
    """Make tokendex the back end of every request in this process, or raise."""
    require_hooks("vLLM", _TESTED, _HOOKS, "unset TOKENDEX_VLLM")
    from tokendex.servers.vllm.patches import patch_vllm

    patch_vllm()
