"""Reads the vocabulary of a `llama_cpp.Llama`."""

import ctypes
import os
from typing import Any

from tokendex.errors import TokenizerError
from tokendex.tokenizers.readers.base import Reader, Tokens


class LlamaReader(Reader):
    def __init__(self, tokenizer: Any) -> None:
        import llama_cpp

        super().__init__(tokenizer)
        # llama.cpp would follow a null pointer.
        if not tokenizer.model:
            raise TokenizerError(
                "This Llama has been closed", remedy="Pass one that is open, or its GGUF file's path"
            )
        self._library = llama_cpp
        self._vocab = llama_cpp.llama_model_get_vocab(tokenizer.model)
        if llama_cpp.llama_vocab_type(self._vocab) == llama_cpp.LLAMA_VOCAB_TYPE_NONE:
            raise TokenizerError(
                "This GGUF file holds no vocabulary", remedy="Pass the model's own tokenizer"
            )
        self._ids = range(llama_cpp.llama_vocab_n_tokens(self._vocab))

    def label(self) -> str:
        return os.path.basename(str(self.tokenizer.model_path))

    def eos_token_ids(self) -> list[int] | None:
        """Every token at which llama.cpp ends a generation."""
        ends = self._library.llama_vocab_is_eog
        return [token_id for token_id in self._ids if ends(self._vocab, token_id)] or None

    def tokens(self) -> Tokens:
        library = self._library
        never_text = library.LLAMA_TOKEN_ATTR_CONTROL | library.LLAMA_TOKEN_ATTR_UNKNOWN
        pieces: list[bytes | None] = []
        special = []
        buffer = ctypes.create_string_buffer(64)
        for token_id in self._ids:
            # The last two arguments keep a leading space, and spell out special tokens.
            while (
                size := library.llama_token_to_piece(self._vocab, token_id, buffer, len(buffer), 0, True)
            ) < 0:
                buffer = ctypes.create_string_buffer(-size)
            attributes = library.llama_vocab_get_attr(self._vocab, token_id)
            unused = not size and attributes & library.LLAMA_TOKEN_ATTR_UNUSED
            pieces.append(None if unused else ctypes.string_at(buffer, size))
            # Whatever its type, a token that ends a generation adds no text.
            if attributes & never_text or library.llama_vocab_is_eog(self._vocab, token_id):
                special.append(token_id)
        return Tokens(pieces, special)
