"""Plug-ins that constrain generation: for transformers, llama.cpp and a decoding loop of your own.

vLLM's is in `tokendex.processors.vllm`. Only the names in `__all__` are public.
"""

from tokendex.processors.cuts import Cut
from tokendex.processors.plugins import (
    IndexLogitsProcessor,
    IndexPrefixAllowedTokens,
    JSONLogitsProcessor,
    JSONPrefixAllowedTokens,
    RegexLogitsProcessor,
    RegexPrefixAllowedTokens,
)
from tokendex.processors.sampler import Sampler

__all__ = [
    "Cut",
    "IndexLogitsProcessor",
    "IndexPrefixAllowedTokens",
    "JSONLogitsProcessor",
    "JSONPrefixAllowedTokens",
    "RegexLogitsProcessor",
    "RegexPrefixAllowedTokens",
    "Sampler",
]
