"""The logits processor that vLLM loads. Importing it is how an operator asks for it."""

from tokendex.processors.vllm.front_end import patch_http_server
from tokendex.processors.vllm.processor import TokendexLogitsProcessor

__all__ = ["TokendexLogitsProcessor"]

patch_http_server()
