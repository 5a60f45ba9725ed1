"""The real tokenizer families that the tests share.

`tokenizer(name)` and `vocabulary(name)` are loaded once in each process, so never mutate them:
`fresh_tokenizer(name)` gives one of your own.
"""

import functools
from importlib.util import find_spec
from pathlib import Path

from tokendex import Vocabulary

HUB_NAMES = {
    "gpt2": "openai-community/gpt2",  # byte-level BPE
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",  # byte-level BPE with 17 special tokens
    "roberta": "FacebookAI/roberta-base",  # byte-level BPE
    "t5": "google-t5/t5-small",  # Unigram, which cannot spell every character
    "xlm-roberta": "FacebookAI/xlm-roberta-base",  # Unigram, 250,002 tokens
}
MISTRAL_FILES = {
    "sentencepiece": "mistral_instruct_tokenizer_240323.model.v3",  # byte fallback
    "tekken": "tekken_240911.json",  # 131,072 tokens
}
FAMILIES = (*HUB_NAMES, *MISTRAL_FILES)


def mistral_file(name):
    return Path(find_spec("mistral_common").origin).parent / "data" / MISTRAL_FILES[name]


def fresh_tokenizer(name):
    """A transformers tokenizer, or for Mistral's files a SentencePieceProcessor or a Tekkenizer."""
    if name == "sentencepiece":
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_file=str(mistral_file(name)))
    if name == "tekken":
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        return Tekkenizer.from_file(mistral_file(name))
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(HUB_NAMES[name])


tokenizer = functools.cache(fresh_tokenizer)


@functools.cache
def vocabulary(name):
    return Vocabulary.from_tokenizer(tokenizer(name))
