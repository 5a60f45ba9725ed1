"""Picks the reader for a tokenizer by its class, with no import of the class's library."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from tokendex.errors import TokenizerError
from tokendex.tokenizers.ids import TokenIds
from tokendex.tokenizers.readers.base import Reader, Stamp, Tokens
from tokendex.tokenizers.readers.llama_cpp import LlamaReader
from tokendex.tokenizers.readers.sentencepiece import SentencePieceReader
from tokendex.tokenizers.readers.tiktoken import TekkenReader, TiktokenReader
from tokendex.tokenizers.readers.tokenizers import BackendReader
from tokendex.tokenizers.readers.transformers import (
    FastReader,
    PythonReader,
    TransformersReader,
    special_tokens_stamp,
)


class _Wrapper(Reader):
    """An object that hands its decoding to a tokenizer in one of its members."""

    member = "tokenizer"

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)
        self._inner = reader_for(getattr(tokenizer, self.member, None))

    def label(self) -> str:
        return self._inner.label()

    def eos_token_ids(self) -> TokenIds | None:
        return self._inner.eos_token_ids()

    def tokens(self) -> Tokens:
        return self._inner.tokens()

    def content(self) -> list[bytes] | None:
        return self._inner.content()

    def watch(self) -> Stamp:
        unwrap, inner_stamp = attrgetter(self.member), self._inner.watch()
        watched = unwrap(self.tokenizer)
        return lambda wrapper: unwrap(wrapper) is watched and (inner_stamp(watched),)


class _MistralCommonReader(TransformersReader, _Wrapper):
    def watch(self) -> Stamp:
        inner_stamp = super().watch()
        return lambda tokenizer: (inner_stamp(tokenizer), special_tokens_stamp(tokenizer))


def _wrapper(member: str) -> type[Reader]:
    return type("_Wrapper", (_Wrapper,), {"member": member})


_READERS: dict[tuple[str, str], Callable[[Any], Reader]] = {
    # transformers 5.x, then the same backends' names in 4.57.
    ("transformers", "TokenizersBackend"): FastReader,
    ("transformers", "PythonBackend"): PythonReader,
    ("transformers", "MistralCommonBackend"): _MistralCommonReader,
    ("transformers", "PreTrainedTokenizerFast"): FastReader,
    ("transformers", "PreTrainedTokenizer"): PythonReader,
    ("transformers", "MistralCommonTokenizer"): _MistralCommonReader,
    ("transformers", "ProcessorMixin"): _Wrapper,
    ("tokenizers", "Tokenizer"): BackendReader,
    ("tokenizers", "BaseTokenizer"): _wrapper("_tokenizer"),
    ("tiktoken", "Encoding"): TiktokenReader,
    ("sentencepiece", "SentencePieceProcessor"): SentencePieceReader,
    ("mistral_common", "MistralTokenizer"): _wrapper("instruct_tokenizer"),
    ("mistral_common", "InstructTokenizer"): _Wrapper,
    ("mistral_common", "Tekkenizer"): TekkenReader,
    ("mistral_common", "SentencePieceTokenizer"): _wrapper("_model"),
    ("llama_cpp", "Llama"): LlamaReader,
}


def reader_for(tokenizer: Any) -> Reader:
    for base in type(tokenizer).__mro__:
        if reader := _READERS.get((base.__module__.partition(".")[0], base.__name__)):
            return reader(tokenizer)
    raise TokenizerError(
        f"Cannot read a tokenizer from an object of type {type(tokenizer).__name__}",
        remedy="Pass a tokenizer of transformers, tokenizers, tiktoken, SentencePiece or mistral-common, a "
        "llama_cpp.Llama, a hub name, a path, or Vocabulary(tokens, eos_token_ids)",
    )
