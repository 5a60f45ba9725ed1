"""Where a model keeps its chat template, and the variables that its runtime gives it."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from tokendex.errors import TokenizerError
from tokendex.structures.chat.learn.template import NAME_A_FORMAT
from tokendex.tokenizers import load_tokenizer

_IN_GGUF = "tokenizer.chat_template"


class Source(NamedTuple):
    template: str
    variables: dict[str, Any]
    response_template: object = None


def source_of(given: Any, variables: Mapping[str, Any]) -> Source:
    tokenizer: Any = load_tokenizer(given) if isinstance(given, str | os.PathLike) else given
    if isinstance(metadata := getattr(tokenizer, "metadata", None), Mapping):  # A Llama.
        template = metadata.get(f"{_IN_GGUF}.tool_use") or metadata.get(_IN_GGUF)
        ids = {"bos_token": tokenizer.token_bos(), "eos_token": tokenizer.token_eos()}
        tokens = {
            name: tokenizer.detokenize([id], special=True).decode(errors="replace") if id >= 0 else ""
            for name, id in ids.items()
        }
    else:
        template = getattr(tokenizer, "chat_template", None)
        if isinstance(template, Mapping):
            template = template.get("tool_use") or template.get("default")
        # A multimodal processor has the template, and its tokenizer the tokens.
        tokens = getattr(getattr(tokenizer, "tokenizer", tokenizer), "special_tokens_map", {})
    if not template or not isinstance(template, str):
        raise TokenizerError("The tokenizer has no chat template", remedy=NAME_A_FORMAT)
    own = {name: text for name, text in tokens.items() if isinstance(text, str)}
    return Source(template, {**own, **variables}, getattr(tokenizer, "response_template", None))
