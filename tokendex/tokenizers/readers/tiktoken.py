"""Reads a `tiktoken.Encoding`, and the `Tekkenizer` of mistral-common that holds one."""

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
