"""The entry points that vLLM and SGLang load in every process, whether or not they are to use tokendex.

They lie outside `tokendex`, whose import would load NumPy, the core and the cache into each such process.
"""

import os
from typing import Any


def vllm() -> None:
    if os.environ.get("TOKENDEX_VLLM", "").strip().lower() not in ("", "0", "false", "no", "off"):
        from tokendex.servers.vllm import install

        install()


def sglang() -> None:
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    def create_backend(*arguments: Any) -> Any:
        import tokendex.servers.sglang

        return tokendex.servers.sglang.create_backend(*arguments)

    register_grammar_backend("tokendex", create_backend)
    add_grammar_backend_choices(["tokendex"])
