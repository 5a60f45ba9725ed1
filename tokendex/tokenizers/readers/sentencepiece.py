"""Reads a `SentencePieceProcessor`."""

from collections.abc import Iterable
from typing import Any

from tokendex.errors import TokenizerError
from tokendex.tokenizers.readers import spelling
from tokendex.tokenizers.readers.base import Reader, Stamp, Tokens, spread, unreadable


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
            raise TokenizerError(
                "This SentencePieceProcessor has no model", remedy="Pass model_file= when making it"
            )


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
