"""Reads the `Tekkenizer` of mistral-common."""

from __future__ import annotations

from tokendex.tokenizers.readers import spelling
from tokendex.tokenizers.readers.base import Reader, Tokens
from tokendex.tokenizers.readers.tiktoken import TiktokenReader


class TekkenReader(Reader):
    """Mistral's special tokens, and after them a tiktoken encoding."""

    def label(self) -> str:
        return TiktokenReader(self.tokenizer._model).label()

    def eos_token_ids(self) -> int | None:
        try:
            # Not `eos_id`, a cached property, which would write to the tokenizer.
            return int(self.tokenizer.get_special_token("</s>"))
        except ValueError:
            return None

    def tokens(self) -> Tokens:
        special = range(self.tokenizer.num_special_tokens)
        names = [spelling.plain(self.tokenizer.id_to_piece(token_id)) for token_id in special]
        return Tokens([*names, *TiktokenReader(self.tokenizer._model).tokens().pieces], special)
