"""Reads transformers tokenizers, of 4.57 and of 5.x, on each of their backends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tokendex.errors import TokenizerError
from tokendex.tokenizers.readers import spelling
from tokendex.tokenizers.readers.base import Reader, Stamp, Tokens, unreadable
from tokendex.tokenizers.readers.sentencepiece import fixed_pieces
from tokendex.tokenizers.readers.tokenizers import FEW_ADDED_TOKENS, BackendReader, added_flags

_SPELLINGS = (
    spelling.byte_level,
    spelling.marked_spaces_and_bytes,
    spelling.marked_spaces,
    spelling.latin_1,
    spelling.plain,
)


class TransformersReader(Reader):
    """What all the backends share."""

    def label(self) -> str:
        return str(getattr(self.tokenizer, "name_or_path", "") or super().label())

    def eos_token_ids(self) -> int | None:
        tokenizer = self.tokenizer
        eos: int | None = tokenizer.eos_token_id
        # For a token that is not in the vocabulary, transformers gives the unknown token's id.
        if eos is not None and eos == tokenizer.unk_token_id and tokenizer.eos_token != tokenizer.unk_token:
            raise TokenizerError(
                f"The tokenizer's eos_token {tokenizer.eos_token!r} is not in its vocabulary",
                remedy="Add it with add_special_tokens, or pass eos_token_ids",
            )
        return eos

    @contextmanager
    def _running_its_code(self) -> Iterator[None]:
        try:
            yield
        except TokenizerError:
            raise
        except Exception as error:
            raise unreadable(f"{type(self.tokenizer).__name__} raised {error!r:.200}") from error

    def _decode(self, ids: list[int]) -> str:
        text: str = self.tokenizer.decode(
            ids, clean_up_tokenization_spaces=False, spaces_between_special_tokens=False
        )
        return text


class FastReader(TransformersReader):
    """A tokenizer whose backend is a `tokenizers.Tokenizer`."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)
        self._backend = BackendReader(tokenizer.backend_tokenizer)

    def tokens(self) -> Tokens:
        tokens = self._backend.tokens()
        if self._decodes_its_own_way():
            skipped = {*tokens.special, *self.tokenizer.added_tokens_decoder}
            ids = [i for i, piece in enumerate(tokens.pieces) if piece and i not in skipped]
            with self._running_its_code():
                agrees = spelling.decoder_agrees(self._decode, tokens.pieces, ids)
            if not agrees:
                raise unreadable(
                    f"{type(self.tokenizer).__name__}.decode rewrites the text that its backend gives",
                    "To constrain the backend's text, pass tokenizer.backend_tokenizer with eos_token_ids",
                )
        return tokens

    def content(self) -> list[bytes] | None:
        return None if self._decodes_its_own_way() else self._backend.content()

    def watch(self) -> Stamp:
        backend_stamp = self._backend.watch()

        def stamp(tokenizer: Any) -> object:
            backend = tokenizer.backend_tokenizer
            return backend, backend_stamp(backend), special_tokens_stamp(tokenizer)

        return stamp

    def _decodes_its_own_way(self) -> bool:
        return "decode" in vars(self.tokenizer.backend_tokenizer) or any(
            not getattr(getattr(self.tokenizer, name), "__module__", "").startswith(
                "transformers.tokenization_utils"
            )
            for name in ("decode", "_decode")
        )


class PythonReader(TransformersReader):
    """A tokenizer written in Python, with or without a SentencePiece model.

    Its code could do anything, so we try each spelling that we know against its `decode`, on every token.
    """

    def tokens(self) -> Tokens:
        with self._running_its_code():
            return self._tokens()

    def watch(self) -> Stamp:
        def stamp(tokenizer: Any) -> object:
            added = tokenizer._added_tokens_decoder
            flags = len(added) <= FEW_ADDED_TOKENS and added_flags(added)
            return len(added), flags, vars(tokenizer).get("sp_model"), special_tokens_stamp(tokenizer)

        return stamp

    def _tokens(self) -> Tokens:
        added = self.tokenizer.added_tokens_decoder
        names = {token_id: name for name, token_id in self.tokenizer.get_vocab().items()}
        names |= {token_id: token.content for token_id, token in added.items()}
        special, fixed = self._fixed_by_sentencepiece(names)
        # Some classes, such as ByT5's, add their pad and unknown tokens with no flag.
        named = set(self.tokenizer.all_special_tokens)
        for token_id, token in added.items():
            if token.special or token.content in named:
                special.add(token_id)
                fixed[token_id] = spelling.plain(token.content)
        ordinary = sorted(names.keys() - fixed.keys() - added.keys())
        for spell in _SPELLINGS:
            pieces: list[bytes | None] = [None] * (max(names) + 1)
            for token_id, name in names.items():
                pieces[token_id] = fixed.get(token_id) or (name if isinstance(name, bytes) else spell(name))
            if spelling.decoder_agrees(self._decode, pieces, ordinary):
                self._respell_added(pieces, ordinary, sorted(added.keys() - fixed.keys()))
                return Tokens(pieces, special)
        raise unreadable(f"{type(self.tokenizer).__name__}.decode does more than join its tokens' bytes")

    def _fixed_by_sentencepiece(self, names: dict[int, str]) -> tuple[set[int], dict[int, bytes]]:
        model = getattr(self.tokenizer, "sp_model", None)
        if model is None:
            return set(), {}
        # The class may number the model's pieces in its own way, and may have others besides.
        model_ids = {name: i for i, name in enumerate(model.id_to_piece(list(range(model.get_piece_size()))))}
        return fixed_pieces(
            model, [(i, name, model_ids[name]) for i, name in names.items() if name in model_ids]
        )

    def _respell_added(self, pieces: list[bytes | None], ordinary: list[int], added: list[int]) -> None:
        """Give added tokens the bytes that `decode` does. Some classes pass them through as they are."""
        anchor = spelling.find_anchor(pieces, ordinary) or 0
        edge = self._decode([anchor])
        for token_id in added:
            text = self._decode([anchor, token_id, anchor])[len(edge) : -len(edge)]
            if spelling.whole_characters(text) != spelling.whole_characters(pieces[token_id] or b""):
                pieces[token_id] = spelling.plain(text)


def special_tokens_stamp(tokenizer: Any) -> object:
    """Changes with the EOS, and whenever `add_special_tokens` flags a token.

    The public properties are slow, and copy the extra special tokens, of which there can be thousands.
    Here their list stands for itself: comparing it with itself is free, and its length shows growth.
    """
    members = vars(tokenizer)
    named = members.get("_special_tokens_map", {})
    extra = members.get("_extra_special_tokens") or named.get("additional_special_tokens") or ()
    # A class may keep its EOS in a property of its own.
    in_map = "eos_token" in named and not hasattr(type(tokenizer), "eos_token_id")
    return None if in_map else tokenizer.eos_token_id, list(named.values()), extra, len(extra)
