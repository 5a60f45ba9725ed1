"""A server's vocabulary: every token on which a request stops is an EOS."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tokendex.tokenizers import Vocabulary, resolve_vocabulary, sorted_ids


def with_stop_tokens(vocabulary: Vocabulary, stop_token_ids: Iterable[int] | None) -> Vocabulary:
    """Masking them until the end would not do: the tokens that are left may not be able to finish a match."""
    stops = {token for token in stop_token_ids or () if 0 <= token < len(vocabulary)}
    return resolve_vocabulary(vocabulary, stops.union(vocabulary.eos_token_ids))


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
