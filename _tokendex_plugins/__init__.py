"""The entry points that vLLM and SGLang load in every process, whether or not they are to use tokendex.

They lie outside `tokendex`, whose import would load NumPy, the core and the cache into each such process.
"""

import os
from typing import Any

# SGLang's further HTTP workers load plug-ins but resolve no flags, so their parent tells them.
_HTTP_WORKERS = "_TOKENDEX_SGLANG"


def vllm() -> None:
    if os.environ.get("TOKENDEX_VLLM", "").strip().lower() not in ("", "0", "false", "no", "off"):
        from tokendex.servers.vllm import install

        install()


def sglang() -> None:
    from sglang.srt.arg_groups.resolution_hooks import register_resolution_hook
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    def create_backend(*arguments: Any) -> Any:
        import tokendex.servers.sglang

        return tokendex.servers.sglang.create_backend(*arguments)

    def install_front_end() -> None:
        import tokendex.servers.sglang

        tokendex.servers.sglang.install_front_end()

    def read_flag(server_args: Any, previous: Any) -> None:
        previous(server_args)
        if server_args.grammar_backend == "tokendex":
            install_front_end()
            if server_args.tokenizer_worker_num > 1:
                os.environ[_HTTP_WORKERS] = "1"

    if _HTTP_WORKERS in os.environ:
        install_front_end()
    register_resolution_hook("handle_grammar_backend")(read_flag)
    register_grammar_backend("tokendex", create_backend)
    add_grammar_backend_choices(["tokendex"])
