"""The back end for vLLM, and what its logits processor needs of it. Importing this needs no vLLM."""

import functools

from tokendex.servers.metrics import serve_from_registry, start_counting
from tokendex.servers.patching import tested_on
from tokendex.servers.settings import read_settings
from tokendex.servers.vllm.extra_args import check_request, request_arguments, request_constraint
from tokendex.servers.vllm.installed import callers_model_config, exported, model_vocabulary

__all__ = [
    "callers_model_config",
    "check_request",
    "exported",
    "install",
    "install_for_processor",
    "model_vocabulary",
    "request_arguments",
    "request_constraint",
]


def install() -> None:
    """Make tokendex the back end of every request in this process, or raise."""
    with tested_on("vLLM 0.35", "unset TOKENDEX_VLLM"):
        from tokendex.servers.vllm.patches import back_end, beam_search, counters, drafts, parsers, shared

        for each in shared, back_end, beam_search, parsers, counters, drafts:
            each.patches.apply()
        drafts.register()
    read_settings()  # A bad one stops the front end too.
    serve_from_registry()
    start_counting()


@functools.cache
def install_for_processor() -> None:
    with tested_on("vLLM 0.33 and 0.35", "drop tokendex's logits processor"):
        from tokendex.servers.vllm.patches import processor, shared

        shared.patches.apply()
        processor.patches.apply()
