"""A llama-cpp-python `Llama`, run through llama.cpp's own batches, cache and samplers."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from tokendex.concurrency import cached_property
from tokendex.errors import UsageError
from tokendex.generation.masking import masked
from tokendex.generation.masks import Mask
from tokendex.generation.runtimes.base import Cost, Picker, Runtime, SamplingSettings, Session
from tokendex.tokenizers import Vocabulary, token_table

_LOADING = {"n_ctx": 4096, "verbose": False}  # `Llama`'s own context of 512 holds few prompts.
# Each setting's name under `general.sampling` in a GGUF file, and llama.cpp's default for a file without it.
_SAMPLING = {
    "temperature": ("temp", 0.8),
    "top_k": ("top_k", 40),
    "top_p": ("top_p", 0.95),
    "min_p": ("min_p", 0.05),
    "repetition_penalty": ("penalty_repeat", 1.0),
}
_CANDIDATE = np.dtype([("id", np.intc), ("logit", np.single), ("p", np.single)], align=True)

_locks: weakref.WeakKeyDictionary[Any, threading.Lock] = weakref.WeakKeyDictionary()  # By the `Llama`.


class LlamaRuntime(Runtime):
    longer_context = "load the model with a larger n_ctx"

    def __init__(self, model: Any, tokenizer: Any, loading: dict[str, Any]) -> None:
        if tokenizer is not None:
            raise UsageError("A GGUF model holds its own tokenizer", remedy="Pass no other")
        self.llama = llama = _loaded(model, loading) if isinstance(model, str) else model
        self.vocabulary = Vocabulary.from_tokenizer(llama)
        if llama_cpp.llama_model_has_encoder(llama.model):
            raise UsageError(
                "This GGUF model has an encoder", remedy="Run an encoder-decoder model on transformers"
            )
        self.size, self.context = llama.n_vocab(), min(llama.n_ctx(), len(llama.input_ids))
        self.template = llama.metadata.get("tokenizer.chat_template")
        self._lock = _locks.setdefault(llama, threading.Lock())

    @property
    def template_source(self) -> Any:
        with self.memory():  # It refuses one that is closed.
            return self.llama

    @property
    def cost(self) -> Cost | None:
        if not self._can_crop:
            return None
        if self.llama.model_params.n_gpu_layers and llama_cpp.llama_supports_gpu_offload():
            cost = Cost(0.1, 0.04)
        else:  # A build for any processor, as conda-forge's is, waits for its arithmetic at every position.
            cost = Cost(1.3, 0.27) if _has_vector_kernels() else Cost(0, 0.95)
        experts = (value for key, value in self.llama.metadata.items() if key.endswith(".expert_used_count"))
        return cost.with_experts() if int(next(experts, 0)) else cost

    def encode(self, text: str, is_whole: bool = False) -> list[int]:
        with self.memory():
            return list(self.llama.tokenize(text.encode(), add_bos=is_whole, special=True))

    def render(self, messages: list[Any], variables: Mapping[str, Any]) -> str:
        """`Llama`'s own formatter takes no variables."""
        from transformers.utils.chat_template_utils import render_jinja_template

        spelling = token_table(self.vocabulary).spelling
        with self.memory():
            ids = {"bos_token": self.llama.token_bos(), "eos_token": self.llama.token_eos()}
        known: dict[str, Any] = {
            name: (spelling(id_) or b"").decode() if id_ >= 0 else "" for name, id_ in ids.items()
        }
        for_tools = "tools" in variables and self.llama.metadata.get("tokenizer.chat_template.tool_use")
        known |= {"chat_template": for_tools or self.template, "add_generation_prompt": True, **variables}
        return render_jinja_template([messages], **known)[0][0]

    def begin(self, prompts: list[list[int]]) -> Session:
        (prompt,) = prompts
        return _Session(self, prompt[:-1])

    def picker(self, settings: SamplingSettings, seed: int | None, prompt_length: int) -> Picker:
        chosen: dict[str, Any] = {
            name: float(self.llama.metadata.get(f"general.sampling.{key}", default))
            if (given := getattr(settings, name)) is None
            else given
            for name, (key, default) in _SAMPLING.items()
        }
        return _Picker(settings._replace(**chosen), seed, self.llama.last_n_tokens_size, self.size)

    @contextlib.contextmanager
    def memory(self) -> Iterator[Any]:
        """The context's one cache, for this thread alone."""
        with self._lock:
            if not self.llama.ctx:  # llama.cpp would follow a null pointer.
                raise UsageError(
                    "This Llama has been closed", remedy="Make a generator with one that is open"
                )
            yield llama_cpp.llama_get_memory(self.llama.ctx)

    def decode(self, tokens: list[int], first: int, wanted: int) -> NDArray[np.single]:
        """Add the tokens from `first` on to the cache, and give the logits of the last `wanted`."""
        llama, logits = self.llama, np.empty((wanted, self.size), np.single)
        llama.reset()  # So that its own next call trusts nothing in the cache.
        llama.input_ids[first : len(tokens)] = tokens[first:]
        batch = llama_cpp.llama_batch_init(min(len(tokens) - first, llama.n_batch), 0, 1)
        try:
            for start in range(first, len(tokens), llama.n_batch):
                positions = range(start, min(start + llama.n_batch, len(tokens)))
                batch.n_tokens = len(positions)
                for slot, position in enumerate(positions):
                    batch.token[slot], batch.pos[slot] = tokens[position], position
                    batch.n_seq_id[slot], batch.seq_id[slot][0] = 1, 0
                    batch.logits[slot] = position >= len(tokens) - wanted
                if status := llama_cpp.llama_decode(llama.ctx, batch):
                    raise RuntimeError(f"llama_decode returned {status}")
                for position in range(max(start, len(tokens) - wanted), positions.stop):
                    row = llama_cpp.llama_get_logits_ith(llama.ctx, position - start)
                    ctypes.memmove(logits[position - len(tokens)].ctypes.data, row, 4 * self.size)
        finally:
            llama_cpp.llama_batch_free(batch)
        return logits

    @cached_property
    def _can_crop(self) -> bool:
        """Only a trial tells of a hybrid model, some of whose layers are recurrent."""
        with self.memory() as memory:
            llama_cpp.llama_memory_seq_rm(memory, 0, -1, -1)
            self.decode([0, 0], 0, 1)
            return bool(llama_cpp.llama_memory_seq_rm(memory, 0, 1, -1))


class _Session(Session):
    """It takes over nothing from an earlier call, since a cache varies with the size of its passes."""

    def __init__(self, runtime: LlamaRuntime, tokens: list[int]) -> None:
        self._runtime, self._tokens = runtime, tokens
        self._cached = 0

    def forward(self, blocks: list[list[int]]) -> NDArray[np.single]:
        (block,) = blocks
        with self._runtime.memory() as memory:
            if not (self._is_current(memory) and llama_cpp.llama_memory_seq_rm(memory, 0, self._cached, -1)):
                llama_cpp.llama_memory_seq_rm(memory, 0, -1, -1)
                self._cached = 0
            self._tokens += block
            logits = self._runtime.decode(self._tokens, self._cached, len(block))
        self._cached = len(self._tokens)
        return logits[None]

    def crop(self, count: int) -> None:
        self._cached -= count
        del self._tokens[self._cached :]

    def _is_current(self, memory: Any) -> bool:
        """Between two passes of a stream, another call may have used the `Llama`."""
        llama = self._runtime.llama
        return (
            self._cached > 0
            and not llama.n_tokens
            and llama_cpp.llama_memory_seq_pos_max(memory, 0) >= self._cached - 1
            and llama.input_ids[: self._cached].tolist() == self._tokens
        )


class _Picker:
    """The chain of samplers that `Llama` itself would make, after the user's processors and the mask."""

    def __init__(self, settings: Any, seed: int | None, penalised: int, size: int) -> None:
        self._processors = settings.processors
        samplers = [llama_cpp.llama_sampler_init_penalties(penalised, settings.repetition_penalty, 0, 0)]
        if settings.temperature > 0:
            samplers += [
                llama_cpp.llama_sampler_init_top_k(min(int(settings.top_k), size)),
                llama_cpp.llama_sampler_init_top_p(settings.top_p, 1),
                llama_cpp.llama_sampler_init_min_p(settings.min_p, 1),
                llama_cpp.llama_sampler_init_temp(settings.temperature),
                # Its default seed, the largest, stands for a random one.
                llama_cpp.llama_sampler_init_dist(
                    llama_cpp.LLAMA_DEFAULT_SEED if seed is None else seed % llama_cpp.LLAMA_DEFAULT_SEED
                ),
            ]
        else:
            samplers.append(llama_cpp.llama_sampler_init_greedy())
        self._chain = llama_cpp.llama_sampler_chain_init(llama_cpp.llama_sampler_chain_default_params())
        weakref.finalize(self, llama_cpp.llama_sampler_free, self._chain)
        for sampler in samplers:
            llama_cpp.llama_sampler_chain_add(self._chain, sampler)
        self._ids, self._candidates = np.arange(size, dtype=np.intc), np.zeros(size, _CANDIDATE)

    def __call__(self, sequence: list[int], logits: NDArray[np.single], mask: Mask | None) -> int:
        for processor in self._processors:
            logits = np.asarray(processor(np.array(sequence, np.intc), logits))
        candidates = self._candidates
        candidates["id"] = self._ids
        candidates["logit"] = logits if mask is None else masked(logits[None], [mask])[0]
        data = candidates.ctypes.data_as(llama_cpp.llama_token_data_p)
        array = llama_cpp.llama_token_data_array(data=data, size=len(candidates), selected=-1, sorted=False)
        llama_cpp.llama_sampler_apply(self._chain, ctypes.byref(array))
        token: int = array.data[array.selected].id
        llama_cpp.llama_sampler_accept(self._chain, token)
        return token


@functools.cache
def _has_vector_kernels() -> bool:
    features = llama_cpp.llama_print_system_info().decode()
    return any(f"{name} = 1" in features for name in ("AVX2", "DOTPROD"))


def _loaded(path: str, loading: dict[str, Any]) -> Any:
    if not os.path.isfile(path):
        raise UsageError(f"There is no file {path!r}", remedy="Pass the path of a GGUF file")
    # `Llama` takes any keyword in silence, so `dtype` or a misspelt `n_ctx` would have no effect.
    if unknown := sorted(loading.keys() - inspect.signature(llama_cpp.Llama).parameters.keys()):
        raise UsageError(
            f"A GGUF file takes no {', '.join(unknown)}",
            remedy="Pass options of llama_cpp.Llama, such as n_ctx",
        )
    try:
        return llama_cpp.Llama(path, **_LOADING | loading)
    except ValueError as error:
        raise UsageError(
            f"llama.cpp cannot load {path!r}", remedy="Pass a whole GGUF file, or verbose=True to see why"
        ) from error
