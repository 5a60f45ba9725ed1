"""The logits processor for vLLM. Importing it changes nothing."""

import sys
from typing import TYPE_CHECKING

from tokendex.processors.vllm import processor
from tokendex.servers.vllm import install_for_processor

if TYPE_CHECKING:
    from tokendex.processors.vllm.processor import TokendexLogitsProcessor

__all__ = ["TokendexLogitsProcessor"]


def __getattr__(name: str) -> type:
    """vLLM looks up the name that its operator gave as it starts, and calls nothing before a request."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if sys._getframe(1).f_globals.get("__name__", "").startswith("vllm."):
        install_for_processor()
    return processor.TokendexLogitsProcessor
