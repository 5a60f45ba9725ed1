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
from tokendex.processors.serving import for_client as for_client
from tokendex.processors.serving import refuse_beam_search as refuse_beam_search
from tokendex.processors.serving import report_cut as report_cut
from tokendex.processors.serving import sharing_the_gil as sharing_the_gil
from tokendex.processors.serving import stop_string_places as stop_string_places
from tokendex.processors.serving import vllm_vocabulary as vllm_vocabulary
from tokendex.processors.serving import with_stop_tokens as with_stop_tokens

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
