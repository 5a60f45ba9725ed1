"""What we read from whichever version of vLLM is installed, if any is."""

from __future__ import annotations

import importlib
import sys
from types import FrameType
from typing import Any

from tokendex.servers.stops import with_stop_tokens
from tokendex.tokenizers import Vocabulary, resolve_vocabulary, sorted_ids

# By the configuration's identity. Each entry holds its configuration, so no id is ever reused.
_vocabularies: dict[int, tuple[Any, Vocabulary]] = {}


def exported(name: str, *modules: str) -> list[Any]:
    """What `name` is in each of these modules that this version of vLLM has."""
    found = []
    for module in modules:
        try:
            found.append(getattr(importlib.import_module(module), name, None))
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] != "vllm":
                raise
    return [item for item in found if item is not None]


def callers_model_config() -> Any:
    """The model's configuration, if vLLM is admitting a request. It passes a logits processor none."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_globals.get("__name__", "").startswith("vllm."):
            config = getattr(frame.f_locals.get("self"), "model_config", None)
            if hasattr(config, "tokenizer"):  # Every Pydantic object has a `model_config` of another kind.
                return config
        frame = frame.f_back
    return None


def has_our_drafts(vllm_config: Any) -> bool:
    return getattr(vllm_config.speculative_config, "custom_method", None) == "tokendex"


def vllm_vocabulary(model_config: Any, tokenizer: Any) -> Vocabulary:
    """With the EOS ids of the generation config. There is no tokenizer under `skip_tokenizer_init`."""
    if tokenizer is None:
        revision = getattr(model_config, "tokenizer_revision", None)
        vocabulary = resolve_vocabulary(model_config.tokenizer, revision=revision)
    else:
        vocabulary = resolve_vocabulary(getattr(tokenizer, "mistral", tokenizer))
    defaults: dict[str, Any] = getattr(model_config, "try_get_generation_config", dict)()
    more = defaults.get("eos_token_id")
    return with_stop_tokens(vocabulary, None if more is None else sorted_ids(more, "eos_token_id"))


def model_vocabulary(model_config: Any) -> Vocabulary:
    """The front end and the worker get the same one."""
    if id(model_config) not in _vocabularies:
        loaders = exported("cached_tokenizer_from_config", "vllm.tokenizers")
        tokenizer = loaders[0](model_config) if loaders else None
        _vocabularies[id(model_config)] = model_config, vllm_vocabulary(model_config, tokenizer)
    return _vocabularies[id(model_config)][1]
