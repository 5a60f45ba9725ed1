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
    "sglang.srt.runtime_context:get_serving",
)


def create_backend(server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: set[int] | None) -> Any:
    """What the scheduler calls as it starts, under `--grammar-backend tokendex`."""
    require_hooks("SGLang", _TESTED, _HOOKS, "choose another --grammar-backend")
    from tokendex.servers.sglang.backend import make_backend
    from tokendex.servers.sglang.patches import patch_sglang

    patch_sglang()
    return make_backend(tokenizer, vocab_size, eos_token_ids, read_settings())
