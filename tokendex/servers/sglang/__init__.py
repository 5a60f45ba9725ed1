"""The grammar back end for SGLang."""

from typing import Any

from tokendex.servers.hooks import require_hooks
from tokendex.servers.settings import read_settings

_TESTED = "1.0.1"
_HOOKS = (
    "sglang.srt.constrained.grammar_manager:GrammarManager.process_req_with_grammar",
    "sglang.srt.constrained.grammar_manager:GrammarManager._apply_request_reasoning_config",
    "sglang.srt.constrained.base_grammar_backend:BaseGrammarBackend.get_request_grammar_key",
    "sglang.srt.managers.req:Req.request_finish",
    "sglang.srt.managers.req:Req.update_finish_state",
    "sglang.srt.runtime_context:get_serving",
)
_FRONT_END_HOOKS = (
    "sglang.srt.entrypoints.openai.serving_base:OpenAIServingBase.handle_request",
    "sglang.srt.entrypoints.openai.serving_chat:get_json_schema_constraint",
    "sglang.srt.entrypoints.openai.serving_responses:OpenAIServingResponses.create_responses",
    "sglang.srt.function_call.function_call_parser:FunctionCallParser.get_structure_constraint",
)
_WAY_OUT = "choose another --grammar-backend"


def install_front_end() -> None:
    """What each process that serves HTTP calls as it starts, under `--grammar-backend tokendex`."""
    require_hooks("SGLang", _TESTED, _FRONT_END_HOOKS, _WAY_OUT)
    from tokendex.servers.sglang.front_end import check_requests

    check_requests()


def create_backend(server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: set[int] | None) -> Any:
    """What the scheduler calls as it starts, under `--grammar-backend tokendex`."""
    require_hooks("SGLang", _TESTED, _HOOKS, _WAY_OUT)
    from tokendex.servers.sglang.backend import make_backend
    from tokendex.servers.sglang.patches import patch_sglang

    patch_sglang()
    return make_backend(tokenizer, vocab_size, eos_token_ids, read_settings())
