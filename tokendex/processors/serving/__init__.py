"""What vLLM's logits processor shares with the back ends of `tokendex.servers`."""

from tokendex.processors.serving.beam_search import refuse_beam_search
from tokendex.processors.serving.cuts import report_cut, stop_string_places
from tokendex.processors.serving.gil import sharing_the_gil
from tokendex.processors.serving.remedies import for_client
from tokendex.processors.serving.vocabularies import vllm_vocabulary, with_stop_tokens

__all__ = [
    "for_client",
    "refuse_beam_search",
    "report_cut",
    "sharing_the_gil",
    "stop_string_places",
    "vllm_vocabulary",
    "with_stop_tokens",
]
