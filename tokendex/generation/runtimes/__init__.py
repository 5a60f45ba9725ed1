"""A small adapter for each library that runs a model. A library is imported only for a model of its own."""

from __future__ import annotations

import os
import sys
from importlib.util import find_spec
from typing import Any

from tokendex.errors import UsageError
from tokendex.generation.runtimes.base import Runtime


def open_runtime(model: Any, tokenizer: Any, loading: dict[str, Any]) -> Runtime:
    if isinstance(model, str | os.PathLike):
        model = os.path.expanduser(os.fsdecode(model))
        is_llama = model.lower().endswith(".gguf") or os.path.isfile(model)
    elif loading:
        raise UsageError(
            f"The model is already loaded, so {', '.join(loading)} cannot apply",
            remedy="Pass it where the model is loaded, or pass a setting to the call",
        )
    else:
        is_llama = isinstance(model, getattr(sys.modules.get("llama_cpp"), "Llama", ()))
    if is_llama:
        _require("llama_cpp", "A GGUF file", "llama-cpp-python")
        from tokendex.generation.runtimes.llama_cpp import LlamaRuntime

        return LlamaRuntime(model, tokenizer, loading)
    _require("torch", "A transformers model", "'tokendex[torch]'")
    from tokendex.generation.runtimes.transformers import TransformersRuntime

    return TransformersRuntime(model, tokenizer, loading)


def _require(module: str, subject: str, package: str) -> None:
    if sys.modules.get(module) is None and find_spec(module) is None:
        raise UsageError(
            f"{subject} needs {module}, which is not installed", remedy=f"Run: pip install {package}"
        )
