"""Reads a `tiktoken.Encoding`."""

from __future__ import annotations

from tokendex.tokenizers.readers import spelling
from tokendex.tokenizers.readers.base import Reader, Tokens


class TiktokenReader(Reader):
    def label(self) -> str:
        return str(self.tokenizer.name)

    def eos_token_ids(self) -> int | None:
        encoding = self.tokenizer
        return encoding.eot_token if "<|endoftext|>" in encoding._special_tokens else None

    def tokens(self) -> Tokens:
        # tiktoken's own README reads these two members to extend an encoding.
        ranks, special = self.tokenizer._mergeable_ranks, self.tokenizer._special_tokens
        pieces: list[bytes | None] = [None] * self.tokenizer.n_vocab
        for piece, token_id in ranks.items():
            pieces[token_id] = piece
        # An id may have two names. The order in which they were given must not decide the key.
        for name, token_id in sorted(special.items(), reverse=True):
            pieces[token_id] = spelling.plain(name)
        return Tokens(pieces, list(special.values()))
