"""A transformers model, run through its own forward call and cache."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from tokendex.errors import UsageError, excerpt
from tokendex.generation.runtimes.base import Cost, Picker, Runtime, SamplingSettings, Session
from tokendex.generation.runtimes.torch_sampling import torch_picker
from tokendex.generation.runtimes.widening import has_native_arithmetic, is_widened, widening
from tokendex.tokenizers import Vocabulary

# The first is its name from transformers 5.27 on, and the last two are Mamba's and RWKV's.
_CACHE_NAMES = "cache", "past_key_values", "cache_params", "state"
_FOR_THE_HUB = "cache_dir", "local_files_only", "revision", "subfolder", "token", "trust_remote_code"
# Without it, a sliding window forgets what a cut would need again.
_CAN_RECORD = hasattr(DynamicSlidingWindowLayer, "activate_past_recording")


class TransformersRuntime(Runtime):
    def __init__(self, model: Any, tokenizer: Any, loading: dict[str, Any]) -> None:
        self.model, self.tokenizer = model, tokenizer = _loaded(model, tokenizer, loading)
        inner = _generating_module(model)
        self.config = inner.config.get_text_config(decoder=True)
        self.generation_config = settings = inner.generation_config
        self.arguments = _argument_names(inner)
        self.cache_name = next((name for name in _CACHE_NAMES if name in self.arguments), None)

        own = settings.eos_token_id
        # A chat model's configuration often lacks the token that ends its turn, which the tokenizer has.
        eos = {*(own if isinstance(own, list | tuple) else [own]), tokenizer.eos_token_id} - {None}
        self.vocabulary = Vocabulary.from_tokenizer(tokenizer, sorted(eos) or None)
        self.size = self.config.vocab_size
        self.rope = (
            getattr(self.config, "rope_parameters", None) or getattr(self.config, "rope_scaling", None) or {}
        )
        self.context = _context(self.config, self.rope)
        self.template = str(tokenizer.chat_template) if tokenizer.chat_template else None
        if inner.config.is_encoder_decoder:
            start = settings.decoder_start_token_id
            starts = settings.bos_token_id if start is None else start, settings.forced_bos_token_id
            self.decoder_start = [token for token in starts if token is not None]

        layers = _cache_layers(inner, self.config) if self.cache_name in _CACHE_NAMES[:2] else {None}
        # Such a cache holds each position's keys and values, and nothing else. So it can be cut back.
        self.is_plain = layers <= {DynamicLayer, *[DynamicSlidingWindowLayer] * _CAN_RECORD}
        self.is_sliding = self.is_plain and DynamicSlidingWindowLayer in layers
        # Padding shifts the positions of a model that cannot be told them.
        if self.is_plain and (self.decoder_start or "position_ids" in self.arguments):
            self.batch_size = 8 if model.device.type == "cpu" else 32

    @property
    def template_source(self) -> Any:
        return self.tokenizer

    @property
    def cost(self) -> Cost | None:
        if not self.is_plain:
            return None
        if self.model.device.type != "cpu":  # A pass waits for launches and weights, hardly for arithmetic.
            cost = Cost(0.05, 0.004)
        elif self.model.dtype == torch.float32:
            cost = Cost(0.6, 0.05)
        elif is_widened(self.model.dtype):
            cost = Cost(1.8, 0.05)
        else:
            cost = Cost(0.1, 0.02) if has_native_arithmetic(self.model.dtype) else Cost(0.5, 0.4)
        if getattr(self.model, "is_quantized", False):  # Only a single position is spared the unpacking.
            cost = cost._replace(step=cost.step + 0.5)
        return cost.with_experts() if getattr(self.config, "num_experts_per_tok", None) else cost

    def encode(self, text: str, is_whole: bool = False) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=is_whole))

    def render(self, messages: list[Any], variables: Mapping[str, Any]) -> str:
        return str(
            self.tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False, **variables
            )
        )

    def begin(self, prompts: list[list[int]]) -> Session:
        return _Session(self, prompts)

    def picker(self, settings: SamplingSettings, seed: int | None, prompt_length: int) -> Picker:
        return torch_picker(self.generation_config, settings, seed, prompt_length, self.model.device)

    def fetch(self, picked: list[Any]) -> list[int]:
        return torch.cat(picked).tolist()

    def new_cache(self) -> Any:
        """None leaves it to the model, whose first pass then makes one of its own kind."""
        if not self.is_plain:
            return None
        cache: Any = transformers.DynamicCache(config=self.config)
        if self.is_sliding:
            cache.activate_past_recording()
        return (
            transformers.EncoderDecoderCache(cache, transformers.DynamicCache())
            if self.decoder_start
            else cache
        )


class _Session(Session):
    def __init__(self, runtime: TransformersRuntime, prompts: list[list[int]]) -> None:
        self._runtime, self._device = runtime, runtime.model.device
        self._encoder: dict[str, Any] = {}
        if runtime.decoder_start:
            ids, mask = self._padded(prompts, on_the_left=False)
            with torch.inference_mode(), widening(runtime.model, ids.numel()):
                states = runtime.model.get_encoder()(input_ids=ids, attention_mask=mask)[0]
            self._encoder = {"encoder_outputs": (states,), "attention_mask": mask}
            prompts = [list(runtime.decoder_start)] * len(prompts)
        self._ids, self._mask = self._padded([prompt[:-1] for prompt in prompts], on_the_left=True)
        self._cache: Any = runtime.new_cache()
        self._cached: int = 0
        self._is_long = False

    @torch.inference_mode()
    def forward(self, blocks: list[list[int]]) -> Any:
        runtime, block = self._runtime, torch.tensor(blocks, device=self._device)
        self._ids = torch.cat([self._ids, block], dim=1)
        self._mask = torch.cat([self._mask, torch.ones_like(block)], dim=1)
        if runtime.context and self._ids.shape[1] > runtime.context:
            # A finished row has left its padding in the others, and GPT-Neo counts that against its context.
            longest = int(self._mask.sum(dim=1).max())
            self._ids, self._mask = self._ids[:, -longest:], self._mask[:, -longest:]
            self._start_over()
        # Past its first context, LongRoPE turns every position by other angles, those in the cache too.
        if "long_factor" in runtime.rope and self._is_long != (self._ids.shape[1] > _first_context(runtime)):
            self._is_long = not self._is_long
            self._start_over()
        ids = self._ids[:, self._cached :].contiguous()
        inputs: dict[str, Any] = (
            {runtime.cache_name: self._cache, "use_cache": True} if runtime.cache_name else {}
        )
        if self._encoder:
            inputs |= {"decoder_input_ids": ids, **self._encoder}
        else:
            inputs["input_ids"] = ids
            if runtime.batch_size > 1:
                positions = self._mask.cumsum(dim=1)[:, self._cached :] - 1
                inputs["position_ids"] = positions.clamp(min=0)
            if runtime.is_plain:
                inputs["attention_mask"] = self._mask
        if self._cached and "cache_position" in runtime.arguments:  # Transformers 4's Mamba insists on it.
            inputs["cache_position"] = torch.arange(self._cached, self._ids.shape[1], device=self._device)
        if "logits_to_keep" in runtime.arguments:
            inputs["logits_to_keep"] = block.shape[1]
        with widening(runtime.model, ids.numel()):
            output = runtime.model(**inputs, return_dict=True)
        self._cache = getattr(output, runtime.cache_name, None) if runtime.cache_name else None
        self._cached = 0 if self._cache is None else self._ids.shape[1]
        return output.logits[:, -block.shape[1] :]

    @torch.inference_mode()
    def crop(self, count: int) -> None:
        if count:
            self._ids, self._mask = self._ids[:, :-count], self._mask[:, :-count]
        if self._runtime.is_plain and self._cache is not None:
            if count or self._runtime.is_sliding:  # A window is trimmed only here.
                self._cache.crop(-count)
            self._cached -= count
        elif count:
            self._start_over()

    @torch.inference_mode()
    def keep(self, rows: list[int]) -> None:
        kept = torch.tensor(rows, device=self._device)
        self._ids, self._mask = self._ids[kept], self._mask[kept]
        if self._cache is not None:
            self._cache.reorder_cache(kept)
        if self._encoder:
            (states,), mask = self._encoder.values()
            self._encoder = {
                "encoder_outputs": (states[kept.to(states.device)],),
                "attention_mask": mask[kept],
            }

    @torch.inference_mode()
    def try_out(self, block: list[int]) -> Any:
        if self._runtime.is_plain:
            return super().try_out(block)
        twin = copy.copy(self)
        twin._cache = copy.deepcopy(self._cache)
        # After the prompt, a recurrent layer may take only one token at a time.
        return torch.cat([twin.forward([[token]])[0] for token in block])

    def _start_over(self) -> None:
        self._cache, self._cached = self._runtime.new_cache(), 0

    def _padded(self, rows: list[list[int]], on_the_left: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """The ids, and which of them are no padding."""
        width = max(map(len, rows))
        filled = [
            [-1] * (width - len(row)) + row if on_the_left else row + [-1] * (width - len(row))
            for row in rows
        ]
        ids = torch.tensor(filled, dtype=torch.long, device=self._device)
        return ids.clamp(min=0), (ids >= 0).long()


def _loaded(model: Any, tokenizer: Any, loading: dict[str, Any]) -> tuple[Any, Any]:
    hub = {name: loading[name] for name in _FOR_THE_HUB if name in loading}
    if not isinstance(model, str):
        _generating_module(model)
    if tokenizer is None and not (
        tokenizer := model if isinstance(model, str) else model.config.name_or_path
    ):
        raise UsageError(
            "This model has no name to find its tokenizer by", remedy="Pass Generator(model, tokenizer)"
        )
    name = model
    try:
        if isinstance(model, str):
            is_pair = transformers.AutoConfig.from_pretrained(model, **hub).is_encoder_decoder
            kind = transformers.AutoModelForSeq2SeqLM if is_pair else transformers.AutoModelForCausalLM
            model = kind.from_pretrained(model, **loading)
        if isinstance(tokenizer, str) or hasattr(tokenizer, "__fspath__"):
            name = tokenizer
            tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer, **hub)
    except (OSError, TypeError, ValueError) as error:
        raise UsageError(
            f"transformers cannot load {str(name)!r}",
            detail=str(error).strip().partition("\n")[0].removesuffix("."),
            remedy="Pass a hub name, a folder or a GGUF file, with options that from_pretrained takes",
        ) from error
    if not hasattr(tokenizer, "apply_chat_template") or not hasattr(tokenizer, "encode"):
        raise UsageError(
            f"Expected a transformers tokenizer; got {excerpt(tokenizer)}",
            remedy="Pass what AutoTokenizer.from_pretrained gives",
        )
    return model, tokenizer


def _generating_module(model: Any) -> Any:
    """The model itself, or the one that `torch.compile` or an adapter has wrapped."""
    for module in model.modules() if isinstance(model, torch.nn.Module) else ():
        if isinstance(module, transformers.GenerationMixin):
            return module
    raise UsageError(
        f"An object of type {type(model).__name__} is no model that can generate",
        remedy="Pass one from AutoModelForCausalLM or AutoModelForSeq2SeqLM, a Llama, a hub name or a path",
    )


def _argument_names(model: Any) -> set[str]:
    """Those of its `forward`, and of any that it overrides and may hand them on to."""
    forwards = [vars(kind)["forward"] for kind in type(model).__mro__ if "forward" in vars(kind)]
    return {name for forward in forwards for name in inspect.signature(forward).parameters}


def _cache_layers(model: Any, config: Any) -> set[type | None]:
    """Their classes, or None for a kind that only the model knows."""
    kinds = set(getattr(config, "layer_types", None) or ())
    if getattr(model, "_is_stateful", False) or kinds - {"full_attention", "sliding_attention"}:
        return {None}
    return set(map(type, transformers.DynamicCache(config=config).layers))


def _context(config: Any, rope: Mapping[str, Any]) -> int | None:
    positions = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    if not positions or positions < 0:
        return None
    if rope.get("rope_type") not in ("yarn", "dynamic") or not rope.get("factor"):
        return int(positions)
    # These stretch a context, and a configuration may state it as it was before.
    return int(max(positions, rope["factor"] * rope.get("original_max_position_embeddings", positions)))


def _first_context(runtime: TransformersRuntime) -> int:
    name = "original_max_position_embeddings"
    return int(
        runtime.rope.get(name) or getattr(runtime.config, name, runtime.config.max_position_embeddings)
    )
