"""Our speculative algorithm: SGLang's n-gram worker, which checks drafts from the host, with our drafts."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.layers.sampler import top_k_top_p_min_p_sampling_from_probs_torch
from sglang.srt.runtime_context import get_parallel
from sglang.srt.speculative import eagle_utils, ngram_worker

from tokendex.generation import Generation
from tokendex.servers.drafts import Row, draft_requests
from tokendex.servers.metrics import count
from tokendex.servers.patching import Function, Patches
from tokendex.servers.sglang.grammar import grammar_of
from tokendex.tokenizers import Vocabulary

patches = Patches()
patches.need(
    ngram_worker.NGRAMWorker, "_prepare_draft_tokens", "_update_ngram_corpus", "on_verify_complete_cpu"
)
patches.need(eagle_utils, "_is_cpu", "_is_hip", "_is_xpu")


class Worker(ngram_worker.NGRAMWorker):
    vocabulary: Vocabulary

    def _prepare_draft_tokens(self, batch: Any) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Trees of one size, each from a request's last token. Ours are chains, padded with 0."""
        width, group = self.draft_token_num, get_parallel().tp_group
        chains = np.zeros((len(batch.reqs), width), np.int64)
        if group.is_first_rank:
            rows: list[Row] = [
                (None if late else _answer(req), _context(req, late), width - 1)
                for req, late in zip(batch.reqs, _tokens_in_flight(batch, width), strict=True)
            ]
            for chain, row, draft in zip(chains, rows, draft_requests(self.vocabulary, rows), strict=True):
                chain[: 1 + len(draft)] = row[1][-1], *draft
        if group.world_size > 1:  # Ranks on other processors could round a chance another way.
            group.cpu_group.broadcast(torch.from_numpy(chains), 0).wait()
        return chains.ravel(), np.tile(np.tri(width, dtype=np.bool_).ravel(), len(chains))

    def on_verify_complete_cpu(self, num_correct_drafts_per_req: list[int], batch_size: int = 0) -> None:
        count("drafted_tokens", (self.draft_token_num - 1) * len(num_correct_drafts_per_req))
        count("kept_tokens", sum(num_correct_drafts_per_req))

    def insert_prompt_tails(self, batch: Any) -> None:
        pass

    def _update_ngram_corpus(self, batch: Any) -> None:
        pass


def _tokens_in_flight(batch: Any, width: int) -> list[list[int]]:
    """The overlap scheduler launches a batch with no grammar before it has the last step's tokens."""
    if all(req.inflight_steps <= 1 for req in batch.reqs):
        return [[] for _ in batch.reqs]
    runs, lengths = (
        batch.spec_info.accept_tokens.view(-1, width).tolist(),
        batch.spec_info.accept_lens.tolist(),
    )
    return [
        run[:length] if req.inflight_steps > 1 else []
        for req, run, length in zip(batch.reqs, runs, lengths, strict=True)
    ]


def _context(req: Any, late: list[int]) -> NDArray[np.int64]:
    parts = req.origin_input_ids_unpadded, req.output_ids, late
    return np.concatenate([np.asarray(part, np.int64) for part in parts])


def _answer(req: Any) -> Generation | None:
    """None for free text, and in a thought. SGLang keeps no token of a draft that the grammar forbids."""
    grammar = grammar_of(req)
    return grammar if grammar is None or grammar is req.grammar or req.grammar._grammar_active() else None


class _NoCorpus:
    def __init__(self) -> None:
        self.synchronize = self.reset = self.erase_match_state = lambda *_: None


@patches.wrap(ngram_worker, name="NgramCorpus")
def no_corpus(original: Function, *more: Any, **named: Any) -> _NoCorpus:
    """SGLang's own needs a C++ compiler, and holds every request's text."""
    return _NoCorpus()


@patches.wrap(GrammarManager, name="__init__")
def share_vocabulary(original: Function, self: Any, scheduler: Any) -> None:
    """The worker is built before the back end."""
    original(self, scheduler)
    backend = getattr(self.grammar_backend, "grammar_backend", self.grammar_backend)
    scheduler.draft_worker.vocabulary = backend._compiler.vocabulary


@patches.wrap(ngram_worker)
def accept_draft_tree(
    original: Function, batch: Any, logits: torch.Tensor, sampling_info: Any, *more: Any, **named: Any
) -> Any:
    """Except on NVIDIA's GPUs, SGLang checks greedily whatever the temperature. So we sample first."""
    if not sampling_info.facts.all_greedy and (
        eagle_utils._is_cpu or eagle_utils._is_hip or eagle_utils._is_xpu
    ):
        tokens = _sample(logits, sampling_info, named["verify_input"].positions)
        logits = torch.full_like(logits, -torch.inf).scatter_(1, tokens.long()[:, None], 0)
    return original(batch, logits, sampling_info, *more, **named)


def _sample(logits: torch.Tensor, info: Any, positions: torch.Tensor) -> torch.Tensor:
    def per_position(setting: Any) -> Any:
        return None if setting is None else setting.repeat_interleave(len(logits) // len(setting), dim=0)

    settings = info.temperatures, info.top_ks, info.top_ps, info.min_ps, info.sampling_seeds
    temperatures, top_ks, top_ps, min_ps, seeds = map(per_position, settings)
    # A position that the draft never reaches may have no token left. It must not stop the batch.
    chances, facts = torch.softmax(logits.float() / temperatures, dim=-1).nan_to_num_(1.0), info.facts
    if seeds is None and not (facts.need_top_k or facts.need_top_p or facts.need_min_p):
        return torch.multinomial(chances, 1)[:, 0]  # With no sort.
    tokens: torch.Tensor = top_k_top_p_min_p_sampling_from_probs_torch(
        chances, top_ks, top_ps, min_ps, facts.need_min_p, seeds, positions, max_top_k=facts.max_top_k
    )
    return tokens
