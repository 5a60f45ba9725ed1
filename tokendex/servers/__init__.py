"""What tokendex does inside vLLM and SGLang. A server loads its back end through `_tokendex_plugins`.

Nothing here is public: an operator has a flag and some variables.
"""

from tokendex.servers import vllm

__all__ = ["vllm"]
