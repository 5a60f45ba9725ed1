"""The name of our speculative algorithm in SGLang, and its flags. It is SGLang's NGRAM with other drafts."""

from typing import Any

from sglang.srt.arg_groups.overrides import declare_resolution, resolving_view
from sglang.srt.arg_groups.resolution_hooks import register_resolution_hook
from sglang.srt.speculative.spec_info import SpeculativeAlgorithm
from sglang.srt.speculative.spec_registry import CustomSpecAlgo

NAME = "TOKENDEX"
_WIDTH = 8  # The positions of a request in each pass: its last token, and its draft.


class Algorithm(CustomSpecAlgo):
    def is_ngram(self) -> bool:
        return True

    def has_draft_kv(self) -> bool:
        return False

    def has_draft_model(self) -> bool:
        return False

    def build_disagg_draft_input(self, *arguments: Any, **named: Any) -> Any:
        return SpeculativeAlgorithm.NGRAM.build_disagg_draft_input(*arguments, **named)


@SpeculativeAlgorithm.register(NAME, supports_overlap=True, spec_class=Algorithm)
def _worker(server_args: Any) -> type:
    import tokendex.servers.sglang

    return tokendex.servers.sglang.draft_worker(server_args)


@register_resolution_hook("handle_speculative_decoding")
def _settle_flags(server_args: Any, previous: Any) -> None:
    previous(server_args)
    flags = resolving_view(server_args)
    if flags.speculative_algorithm != NAME:
        return
    if flags.grammar_backend != "tokendex" or flags.skip_tokenizer_init:
        raise ValueError(
            "tokendex drafts only on its own back end, which reads the tokenizer. "
            "Pass --grammar-backend tokendex, and no --skip-tokenizer-init."
        )
    if flags.speculative_ngram_external_corpus_path is not None:
        raise ValueError("tokendex drafts from no corpus. Drop --speculative-ngram-external-corpus-path.")
    width = flags.speculative_num_draft_tokens or _WIDTH
    declare_resolution(
        server_args, "tokendex", speculative_num_draft_tokens=width, speculative_ngram_max_bfs_breadth=1
    )
    SpeculativeAlgorithm.NGRAM.handle_server_args(server_args)
