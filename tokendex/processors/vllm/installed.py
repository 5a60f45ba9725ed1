"""What we read from whichever version of vLLM is installed, if any is."""

from __future__ import annotations

import importlib
from typing import Any

from tokendex.processors.serving import vllm_vocabulary
from tokendex.tokenizers import Vocabulary

# By the configuration's identity. Each entry holds its configuration, so no id is ever reused.
_vocabularies: dict[int, tuple[Any, Vocabulary]] = {}


def installed(name: str, *modules: str) -> list[Any]:
    """What `name` is in each of these modules that this version of vLLM has."""
    found = []
    for module in modules:
        try:
            found.append(getattr(importlib.import_module(module), name, None))
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] != "vllm":
                raise
    return [item for item in found if item is not None]


def model_vocabulary(model_config: Any) -> Vocabulary:
    """The front end and the worker get the same one."""
    if id(model_config) not in _vocabularies:
        modules = "vllm.tokenizers", "vllm.transformers_utils.tokenizer"
        loaders = installed("cached_tokenizer_from_config", *modules)
        tokenizer = loaders[0](model_config) if loaders else None
        _vocabularies[id(model_config)] = model_config, vllm_vocabulary(model_config, tokenizer)
    return _vocabularies[id(model_config)][1]
