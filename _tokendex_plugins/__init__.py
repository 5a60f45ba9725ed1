"""The entry points that vLLM and SGLang load in every process, whether or not they are to use tokendex.

They lie outside `tokendex`, whose import would load NumPy, the core and the cache into each such process.
"""

import importlib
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
        _settle_parsers(server_args)
        if server_args.grammar_backend == "tokendex":
            install_front_end()
            if server_args.tokenizer_worker_num > 1:
                os.environ[_HTTP_WORKERS] = "1"

    importlib.import_module("_tokendex_plugins.sglang_drafts")
    if _HTTP_WORKERS in os.environ:
        install_front_end()
    register_resolution_hook("handle_grammar_backend")(read_flag)
    register_grammar_backend("tokendex", create_backend)
    add_grammar_backend_choices(["tokendex"])
    register_resolution_hook("handle_model_specific_adjustments")(_adjust_as_for_xgrammar)
    _register_parsers()


def _adjust_as_for_xgrammar(server_args: Any, previous: Any) -> None:
    """A model's defaults may depend on that name, as Ergo's strict thinking does."""
    from sglang.srt.arg_groups.overrides import declare_resolution

    if server_args.grammar_backend != "tokendex":
        previous(server_args)
        return
    declare_resolution(server_args, "tokendex", grammar_backend="xgrammar")
    previous(server_args)
    declare_resolution(server_args, "tokendex", grammar_backend="tokendex")


def _settle_parsers(server_args: Any) -> None:
    from sglang.srt.arg_groups.overrides import declare_resolution, resolving_view

    flags = resolving_view(server_args)
    if "tokendex" in (flags.tool_call_parser, flags.reasoning_parser) and flags.grammar_backend != "tokendex":
        raise ValueError(
            "The parser tokendex works only on its own back end. Add --grammar-backend tokendex."
        )
    if flags.tool_call_parser == "tokendex" and flags.reasoning_parser is None:
        declare_resolution(server_args, "tokendex", reasoning_parser="tokendex")


def _register_parsers() -> None:
    """Each class stands for one that is loaded when it is first made."""
    from sglang.srt.function_call.function_call_parser import FunctionCallParser
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    class ReasoningDetector:
        def __new__(cls, tokenizer: Any = None, **options: Any) -> Any:
            from tokendex.servers.sglang import parsers

            return parsers.ReasoningDetector(tokenizer, **options)

    class ToolDetector:
        def __new__(cls, tokenizer: Any = None) -> Any:
            from tokendex.servers.sglang import parsers

            return parsers.ToolDetector(tokenizer)

        @staticmethod
        def parses_without_tools() -> bool:
            return False

    ReasoningParser.DetectorMap["tokendex"] = ReasoningDetector
    FunctionCallParser.ToolCallParserEnum["tokendex"] = ToolDetector
