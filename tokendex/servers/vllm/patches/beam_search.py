"""For the offline `LLM.beam_search`, which keeps its beams and their grammars outside the engine."""

from __future__ import annotations

from typing import Any

from vllm.entrypoints.generate.beam_search.offline import BeamSearchOfflineMixin
from vllm.v1.structured_output.request import get_structured_output_key
from vllm.v1.structured_output.utils import allocate_token_bitmask

from tokendex.servers.patching import Function, Patches
from tokendex.servers.settings import read_settings
from tokendex.servers.vllm.backend import Backend
from tokendex.servers.vllm.installed import model_vocabulary

patches = Patches()


@patches.wrap(BeamSearchOfflineMixin)
def _init_beam_search_structured_output(
    original: Function, self: Any, structured_outputs: Any, tokenizer: Any
) -> tuple[Any, ...]:
    """It makes a back end of its own, and knows only vLLM's."""
    size = self.model_config.get_vocab_size()
    backend = Backend(self.llm_engine.vllm_config, tokenizer, size, read_settings())
    return backend, get_structured_output_key(structured_outputs), allocate_token_bitmask(1, size)


@patches.wrap(BeamSearchOfflineMixin)
def beam_search(original: Function, self: Any, prompts: Any, params: Any, *more: Any, **named: Any) -> Any:
    """It gives no reason for a beam that reached `max_tokens`, nor for one that ended."""
    outputs = original(self, prompts, params, *more, **named)
    if params.structured_outputs is not None:
        ends = model_vocabulary(self.model_config).eos_token_ids
        for beam in (beam for output in outputs for beam in output.sequences):
            beam.finish_reason = beam.finish_reason or ("stop" if beam.tokens[-1] in ends else "length")
    return outputs
