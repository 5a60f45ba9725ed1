"""Plug-ins that constrain generation: for transformers, llama.cpp and a decoding loop of your own.

vLLM's is in `tokendex.processors.vllm`.
"""

from tokendex.processors.plugins import (
    JSONLogitsProcessor,
    JSONPrefixAllowedTokens,
    RegexLogitsProcessor,
    RegexPrefixAllowedTokens,
)
from tokendex.processors.sampler import Sampler

__all__ = [
    "JSONLogitsProcessor",
    "JSONPrefixAllowedTokens",
    "RegexLogitsProcessor",
    "RegexPrefixAllowedTokens",
    "Sampler",
]
