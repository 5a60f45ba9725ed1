"""Reads a `tokenizers.Tokenizer`, which is also the backend of most transformers tokenizers."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

from tokendex.concurrency import cached_property
from tokendex.tokenizers.readers import spelling
from tokendex.tokenizers.readers.base import Reader, Stamp, Tokens, spread, unreadable
from tokendex.tokenizers.readers.decoders import interpret

# Listing an added token takes half a microsecond. Up to this many, a stamp lists them all. Beyond it, a
# changed flag goes unseen: the library has no count, version or digest of its flags that costs less.
FEW_ADDED_TOKENS = 32


class BackendReader(Reader):
    def eos_token_ids(self) -> int | None:
        return None

    def tokens(self) -> Tokens:
        decoding = interpret(json.loads(self._decoder))
        unknown, falls_back = self._model_settings
        names = list(self._model_pieces)
        names += [None] * (max(self._added, default=-1) + 1 - len(names))
        for token_id, (name, _) in self._added.items():
            names[token_id] = name
        special = {token_id for token_id, (_, flagged) in self._added.items() if flagged}
        if unknown is not None:
            special.add(unknown)
        pieces: list[bytes | None] = [*decoding.spell([name or "" for name in names])]
        if None in names:
            pieces = [None if name is None else piece for name, piece in zip(names, pieces, strict=True)]
        if falls_back and decoding.to_bytes is not spelling.byte_fallback and "<0x0A>" in names:
            raise unreadable(
                "its model writes a newline as <0x0A>, but its decoder does not turn that back",
                "Add tokenizers.decoders.ByteFallback() to the decoder",
            )
        for token_id in special:
            pieces[token_id] = spelling.plain(names[token_id] or "")
        return Tokens(pieces, special)

    def content(self) -> list[bytes]:
        # A BPE model's own serialisation is mostly merges, which decide no bytes and are slow to write.
        model = self._unigram_state or _serialise(self._model_pieces)
        rest = json.dumps([self._model_settings, sorted(self._added.items())])
        return [model, self._decoder, rest.encode()]

    def watch(self) -> Stamp:
        added, size = self._added, self.tokenizer.get_vocab_size(False)
        # `len()` walks the added tokens, so look at the id that the next one would get.
        probes = [*spread(size), max(size, max(added, default=-1) + 1)]
        few = len(added) <= FEW_ADDED_TOKENS

        def stamp(backend: Any) -> object:
            return (
                backend.get_vocab_size(False),
                list(map(backend.id_to_token, probes)),
                _decoder_state(backend),
                getattr(backend.model, "unk_token", None),
                few and added_flags(backend.get_added_tokens_decoder()),
            )

        return stamp

    @cached_property
    def _decoder(self) -> bytes:
        return _decoder_state(self.tokenizer)

    @cached_property
    def _added(self) -> dict[int, tuple[str, bool]]:
        """Each added token as the decoder gets it, which may be normalised, and whether it is special."""
        return {
            token_id: (
                token.content if token.special else self.tokenizer.id_to_token(token_id),
                token.special,
            )
            for token_id, token in self.tokenizer.get_added_tokens_decoder().items()
        }

    @cached_property
    def _unigram_state(self) -> bytes | None:
        model = self.tokenizer.model
        return model.__getstate__() if type(model).__name__ == "Unigram" else None

    @cached_property
    def _model_settings(self) -> tuple[int | None, bool]:
        """The id of the model's unknown token, and whether it has byte fallback."""
        if state := self._unigram_state:
            # Unigram has no attributes, and parsing its megabytes would cost more than all the rest.
            # A quote inside a piece is escaped, so no piece looks like one of these keys.
            if not (unknown := re.search(rb'"unk_id":(\d+|null)', state)):
                raise unreadable("this release of tokenizers writes a Unigram model in an unknown form")
            falls_back = state.startswith(b'"byte_fallback":true', max(0, state.rfind(b'"byte_fallback":')))
            return json.loads(unknown[1]), falls_back
        model = self.tokenizer.model
        for setting in ("end_of_word_suffix", "continuing_subword_prefix"):
            if mark := getattr(model, setting, None):
                raise unreadable(f"its {type(model).__name__} model marks the edges of words with {mark}")
        name = getattr(model, "unk_token", None)
        return model.token_to_id(name) if name else None, getattr(model, "byte_fallback", False)

    @cached_property
    def _model_pieces(self) -> list[str | None]:
        """The model's token at each id."""
        from tokenizers import Tokenizer, decoders

        # A decoder gets all the tokens in one call, which takes half as long as a call for each.
        model, size = self.tokenizer.model, self.tokenizer.get_vocab_size(False)
        bare, collector = Tokenizer(model), _Collector()
        bare.decoder = decoders.Decoder.custom(collector)
        bare.decode(list(range(size)), skip_special_tokens=False)
        if len(collector.pieces) == size:
            return collector.pieces
        # Some ids are unused, so others lie beyond the model's size.
        return list(map(model.id_to_token, range(max(bare.get_vocab().values()) + 1)))


class _Collector:
    def __init__(self) -> None:
        self.pieces: list[str | None] = []

    def decode_chain(self, pieces: list[str | None]) -> list[str]:
        self.pieces = pieces
        return []


def _serialise(pieces: list[Any]) -> bytes:
    """Bytes that no other list gives. A join is over twice as fast as JSON, where it is unambiguous."""
    with contextlib.suppress(TypeError):  # An unused id.
        joined = "\uffff".join(["joined", *pieces])
        if joined.count("\uffff") == len(pieces):
            return joined.encode()
    return json.dumps(pieces).encode()


def added_flags(added: Mapping[int, Any]) -> dict[int, bool]:
    return {token_id: token.special for token_id, token in added.items()}


def _decoder_state(backend: Any) -> bytes:
    decoder = backend.decoder
    if decoder is None:
        raise unreadable("it has no decoder", "Set its decoder to one from tokenizers.decoders")
    try:
        state: bytes = decoder.__getstate__()
    except Exception as error:  # The library raises no narrower class.
        raise unreadable("its decoder is written in Python") from error
    return state
