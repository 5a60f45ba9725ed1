"""Small real tokenizers that a reader can hold in mind, and the oracle that the tests share."""

import codecs

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tokendex import Vocabulary

PIECES = ["<eos>", "a", "b", "Ġ", "ab", "Ġa", "!", "c", "d", "e", "f", "g"]


def backend(pieces=PIECES, decoder=None, **settings):
    """A `tokenizers.Tokenizer` whose token 0 is special. `pieces` is a list, or maps pieces to ids."""
    vocab = pieces if isinstance(pieces, dict) else {piece: i for i, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocab, [], **settings))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoder or decoders.ByteLevel()
    tokenizer.add_special_tokens([tokenizer.id_to_token(0)])
    return tokenizer


def fast(pieces=PIECES, **settings):
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(tokenizer_object=backend(pieces, **settings), eos_token=pieces[0])


def python(pieces=PIECES, join=lambda tokens: "".join(tokens).replace("Ġ", " ")):
    from transformers import PreTrainedTokenizer

    class Toy(PreTrainedTokenizer):
        vocab_size = len(pieces)

        def get_vocab(self):
            return {piece: i for i, piece in enumerate(pieces)} | self._added_tokens_encoder

        def _convert_token_to_id(self, token):
            return pieces.index(token)

        def _convert_id_to_token(self, index):
            return pieces[index]

        def convert_tokens_to_string(self, tokens):
            return join(tokens)

    return Toy(eos_token=pieces[0])


def all_bytes(vocabulary):
    return [vocabulary._table.spelling(i) for i in range(len(vocabulary))]


def special_ids(vocabulary):
    return set(vocabulary._table.special.tolist())


def assert_decoder_agrees(vocabulary: Vocabulary, decode):
    """Every text token adds just its bytes to what `decode` gives, between two letters.

    A token with part of a character is first completed by one-byte tokens, so that the text is valid
    and the comparison is exact.
    """
    special = special_ids(vocabulary)
    pieces = {i: piece for i, piece in enumerate(all_bytes(vocabulary)) if piece and i not in special}
    single = {piece[0]: i for i, piece in pieces.items() if len(piece) == 1}
    letter = single[ord("a")]
    ids, expected = [letter], [b"a"]
    for token_id, piece in pieces.items():
        before, after = _completion(piece)
        ids += [*map(single.get, before), token_id, *map(single.get, after), letter]
        expected += [before, piece, after, b"a"]
    text = b"".join(expected)
    # Only a byte that UTF-8 never uses has no completion.
    assert text.decode(errors="replace").count("\ufffd") - text.count("\ufffd".encode()) <= 13
    # Lists, because pytest takes minutes to explain how two long strings differ.
    assert decode(ids).split("a") == text.decode(errors="replace").split("a")


def _completion(piece):
    for before in (b"", b"\xc2", b"\xe1", b"\xf1"):
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            decoder.decode(before + piece)
        except UnicodeDecodeError:
            continue
        pending = decoder.getstate()[0]
        if not pending:
            return before, b""
        size = 2 + (pending[0] >= 0xE0) + (pending[0] >= 0xF0)
        second = {b"\xe0": b"\xa0", b"\xf0": b"\x90"}.get(pending, b"\x80")
        return before, second.ljust(size - len(pending), b"\x80")
    return b"", b""
