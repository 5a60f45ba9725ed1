"""Reads the tokenizers of tiktoken, SentencePiece and mistral-common."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from tokendex.errors import TokenizerError
from tokendex.tokenizers import spelling
from tokendex.tokenizers.reader import Reader, Stamp, Tokens, spread, unreadable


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


class SentencePieceReader(Reader):
    def eos_token_ids(self) -> int | None:
        self._require_model()
        eos = self.tokenizer.eos_id()
        return eos if eos >= 0 else None

    def tokens(self) -> Tokens:
        self._require_model()
        model = self.tokenizer
        ids = range(model.get_piece_size())
        names = model.id_to_piece(list(ids))
        pieces = list(map(spelling.marked_spaces, names))
        special, fixed = fixed_pieces(model, zip(ids, names, ids, strict=True))
        for token_id, piece in fixed.items():
            pieces[token_id] = piece
        if not spelling.decoder_agrees(model.decode, pieces, [i for i in ids if i not in fixed]):
            raise unreadable("its SentencePiece model rewrites the text that it decodes")
        return Tokens(pieces, special)

    def content(self) -> list[bytes]:
        self._require_model()
        return [self.tokenizer.serialized_model_proto()]

    def watch(self) -> Stamp:
        def stamp(model: Any) -> object:
            # `Load` puts another model in the same object.
            size = model.get_piece_size()
            return size, list(map(model.id_to_piece, spread(size))), size and model.eos_id()

        return stamp

    def _require_model(self) -> None:
        if not self.tokenizer.get_piece_size():
            raise TokenizerError("This SentencePieceProcessor has no model. Pass model_file= when making it.")


def fixed_pieces(model: Any, tokens: Iterable[tuple[int, str, int]]) -> tuple[set[int], dict[int, bytes]]:
    """The tokens whose meaning a SentencePiece model fixes by their type.

    Takes each token's id, its name and its id in the model. Gives the ids of the control and unknown
    tokens, and the bytes of those and of the byte tokens.
    """
    special, fixed = set(), {}
    for token_id, name, model_id in tokens:
        if model.is_control(model_id) or model.is_unknown(model_id):
            special.add(token_id)
            fixed[token_id] = spelling.plain(name)
        elif name.startswith("<0x") and model.is_byte(model_id):
            fixed[token_id] = spelling.byte_fallback(name)
    return special, fixed
