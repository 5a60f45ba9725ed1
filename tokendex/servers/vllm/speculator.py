"""What vLLM builds in a worker for our speculative method. The drafts come from the scheduler instead."""

from __future__ import annotations

from typing import Any

import torch
from vllm.utils.torch_utils import async_tensor_h2d
from vllm.v1.worker.gpu.model_runner import GPUModelRunner
from vllm.v1.worker.gpu.spec_decode.speculator import BaseSpeculator

from tokendex.servers.patching import Function, Patches
from tokendex.servers.vllm.installed import has_our_drafts

_NO_TOKEN = -1

patches = Patches()


class Speculator(BaseSpeculator):
    """Its being there makes the worker check drafts."""

    def __init__(self, vllm_config: Any, device: torch.device) -> None:
        self._width, self._device = vllm_config.speculative_config.num_speculative_tokens, device

    def init_cudagraph_manager(self, cudagraph_mode: Any) -> None:
        pass

    def capture(self) -> None:
        pass

    def propose(self, input_batch: Any, *more: Any, **named: Any) -> torch.Tensor:
        return torch.full((input_batch.num_reqs, self._width), _NO_TOKEN, device=self._device)


@patches.wrap(GPUModelRunner)
def update_requests(original: Function, self: Any, scheduler_output: Any) -> None:
    """Every worker is sent the scheduler's drafts, but reads only their lengths."""
    original(self, scheduler_output)
    if (drafts := scheduler_output.scheduled_spec_decode_tokens) and has_our_drafts(self.vllm_config):
        states, table = self.req_states, self.req_states.draft_tokens
        slots = [states.req_id_to_index[name] for name in drafts]
        # vLLM may pad a new request with positions that have no token. The model still reads some id there.
        rows = [[max(token, 0) for token in draft] for draft in drafts.values()]
        rows = [row + [_NO_TOKEN] * (table.shape[1] - len(row)) for row in rows]
        place = {"device": table.device, "dtype": table.dtype}
        table[async_tensor_h2d(slots, **place)] = async_tensor_h2d(rows, **place)
