"""For the speculative method. vLLM asks a worker for drafts, but only its scheduler has the grammars.

A worker's drafts would also all have one length. So the scheduler drafts, and `speculator` takes them over.
"""

from __future__ import annotations

from typing import Any

from vllm.config import VllmConfig
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.engine.core import EngineCore
from vllm.v1.outputs import DraftTokenIds
from vllm.v1.worker.gpu.spec_decode.speculator_config import SpeculatorConfig, register_speculative_method
from vllm.v1.worker.worker_base import WorkerWrapperBase

from tokendex.generation import Generation
from tokendex.servers.drafts import Row, draft_requests
from tokendex.servers.metrics import count
from tokendex.servers.patching import Function, Patches, tested_on
from tokendex.servers.vllm.installed import has_our_drafts
from tokendex.servers.vllm.patches.back_end import NAME

# An accelerator's pass waits for launches and weights, and a CPU's soon for arithmetic.
_POSITION_COSTS = {"cpu": 0.03}
_ACCELERATORS_POSITION_COST = 0.004
_MOST_REQUESTS = 128  # Drafting for more takes about as long as an accelerator's pass, which waits for it.

patches = Patches()
patches.need(Scheduler, "update_draft_token_ids")


class DraftsConfig(SpeculatorConfig):
    speculator_class = "tokendex.servers.vllm.speculator.Speculator"

    @classmethod
    def configure(cls, spec: Any) -> None:
        super().configure(spec)
        if spec.num_speculative_tokens is None:
            spec.num_speculative_tokens = 8
        if spec.enable_adaptive_verification:
            raise ValueError(
                "tokendex chooses each draft's length itself. Drop enable_adaptive_verification."
            )


def register() -> None:
    register_speculative_method(NAME, DraftsConfig)


@patches.wrap(VllmConfig)
def __post_init__(original: Function, self: Any) -> None:
    """Asynchronous scheduling, the default, plans a step before the tokens that its drafts must follow."""
    if has_our_drafts(self):
        if self.scheduler_config.async_scheduling:
            raise ValueError("tokendex drafts between two steps. Drop --async-scheduling, or the drafts.")
        if self.model_config is not None and self.model_config.skip_tokenizer_init:
            raise ValueError("tokendex drafts from the tokenizer. Drop --skip-tokenizer-init, or the drafts.")
        self.scheduler_config.async_scheduling = False
    original(self)


@patches.wrap(WorkerWrapperBase)
def init_device(original: Function, self: Any) -> None:
    """A pipeline's first workers build no speculator, and only a worker may import the model runner."""
    if has_our_drafts(self.vllm_config):
        with tested_on("vLLM 0.35", "choose another speculative method"):
            from tokendex.servers.vllm import speculator

            speculator.patches.apply()
    original(self)


@patches.wrap(EngineCore)
def post_step(original: Function, self: Any, model_executed: bool) -> None:
    """It fetches the worker's drafts."""
    if not has_our_drafts(self.vllm_config):
        original(self, model_executed)


@patches.wrap(Scheduler)
def schedule(original: Function, self: Any, *more: Any, **named: Any) -> Any:
    """By now the last step's tokens are on their way to the clients."""
    if has_our_drafts(self.vllm_config):
        _draft(self)
    return original(self, *more, **named)


def _draft(scheduler: Any) -> None:
    requests = [
        each for each in scheduler.running if not (each.is_prefill_chunk or each.num_in_flight_tokens)
    ]
    by_size = scheduler.dynamic_sd_lookup  # The operator's own lengths, by the size of the batch.
    if not requests or (by_size is None and len(requests) > _MOST_REQUESTS):
        return
    most = scheduler.num_spec_tokens if by_size is None else by_size[len(requests)]
    rows: list[Row] = [
        (_answer(each), each._all_token_ids, max(0, min(most, each.max_tokens - each.num_output_tokens - 1)))
        for each in requests
    ]
    cost = _POSITION_COSTS.get(scheduler.vllm_config.device_config.device_type, _ACCELERATORS_POSITION_COST)
    drafts = draft_requests(scheduler.structured_output_manager.backends[NAME].vocabulary, rows, cost)
    scheduler.update_draft_token_ids(DraftTokenIds([each.request_id for each in requests], drafts))


def _answer(request: Any) -> Generation | None:
    """None for free text, and in a thought. vLLM cuts a draft that goes on into what the grammar forbids."""
    structured = request.structured_output_request
    return structured.grammar if structured is not None and structured.reasoning_ended else None


@patches.wrap(Scheduler)
def make_spec_decoding_stats(
    original: Function,
    self: Any,
    spec_decoding_stats: Any,
    num_draft_tokens: int,
    num_accepted_tokens: int,
    num_verified_tokens: int,
) -> Any:
    """It hears of each draft that was checked."""
    if has_our_drafts(self.vllm_config):
        count("drafted_tokens", num_verified_tokens)
        count("kept_tokens", num_accepted_tokens)
    return original(self, spec_decoding_stats, num_draft_tokens, num_accepted_tokens, num_verified_tokens)
