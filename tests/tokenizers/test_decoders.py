"""Whatever the decoder, the bytes are exact or the tokenizer is refused."""

import io
import itertools
import random

import pytest
import sentencepiece
from tokenizers import Regex, Tokenizer, decoders, models

from tests.tokenizers import toys
from tests.tokenizers.toys import all_bytes, special_ids
from tokendex import TokenizerError, Vocabulary

PIECES = [
    "<eos>",
    "x",
    "a",
    "b",
    "ab",
    "▁",
    "▁a▁",
    "Ġb",
    "a b",
    "##a",
    "a</w>",
    "__a_",
    "<0x20>",
    "<0x61>",
    "日",
]
STEPS = {
    "ByteLevel": decoders.ByteLevel,
    "ByteFallback": decoders.ByteFallback,
    "Fuse": decoders.Fuse,
    "Metaspace": decoders.Metaspace,
    "Replace a character": lambda: decoders.Replace("▁", " "),
    "Replace a string": lambda: decoders.Replace("ab", "c"),
    "Replace a regex": lambda: decoders.Replace(Regex("^_|b+$"), "-"),
    "Strip a space": lambda: decoders.Strip(" ", 1, 0),
    "Strip a letter": lambda: decoders.Strip("a", 1, 0),
    "WordPiece": decoders.WordPiece,
    "BPEDecoder": decoders.BPEDecoder,
    "CTC": decoders.CTC,
}


def chain(*names):
    return decoders.Sequence([STEPS[name]() for name in names])


def test_every_short_chain_of_steps_is_exact_or_refused():
    rng = random.Random(0)
    ids = range(1, len(PIECES))
    texts = [[1, *pair, 1] for pair in itertools.product(ids, ids)]
    texts += [[1, *rng.choices(ids, k=6), 1] for _ in range(20)]
    accepted = 0
    for names in itertools.chain(*(itertools.product(STEPS, repeat=size) for size in (1, 2, 3))):
        tokenizer = toys.backend(PIECES, chain(*names))
        try:
            vocabulary = Vocabulary.from_tokenizer(tokenizer, 0)
        except TokenizerError:
            continue
        accepted += 1
        pieces = all_bytes(vocabulary)
        for text in texts:
            assert b"".join(pieces[i] for i in text).decode() == tokenizer.decode(text), (names, text)
    assert accepted > 400


def test_llamas_chain_is_accepted_even_when_nested():
    decoder = decoders.Sequence(
        [chain("Replace a character", "ByteFallback"), chain("Fuse", "Strip a space")]
    )
    tokenizer = toys.backend(["<eos>", "▁a", "<0x0A>", "<0xe9>", "<0x+A>", "<0xZZ>", "<0x0A>x"], decoder)
    expected = [b"<eos>", b" a", b"\n", b"\xe9", b"\n", b"<0xZZ>", b"<0x0A>x"]
    assert all_bytes(Vocabulary.from_tokenizer(tokenizer, 0)) == expected
    assert tokenizer.decode([1, 2, 4, 5, 6]) == "a\n\n<0xZZ><0x0A>x"


def test_strip_takes_as_many_characters_as_it_says_from_each_token():
    tokenizer = toys.backend(["<eos>", "___a___", "_b_"], decoders.Strip("_", 2, 1))
    assert Vocabulary.from_tokenizer(tokenizer, 0).decode([1, 2]) == tokenizer.decode([1, 2]) == "_a__b"


class Upper:
    def decode_chain(self, tokens):
        return [token.upper() for token in tokens]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: toys.backend(decoder=chain("WordPiece")), "decoder is WordPiece"),
        (lambda: toys.backend(decoder=chain("BPEDecoder")), "end-of-word suffix"),
        (lambda: toys.backend(decoder=chain("CTC")), "merges repeated tokens"),
        (lambda: toys.backend(decoder=chain("Fuse", "Replace a string")), "Replace step acts on tokens"),
        (lambda: toys.backend(decoder=chain("ByteFallback", "Metaspace")), "Metaspace step acts on tokens"),
        (lambda: toys.backend(decoder=decoders.Decoder.custom(Upper())), "written in Python"),
        (lambda: toys.backend(end_of_word_suffix="</w>"), "edges of words with </w>"),
        (lambda: toys.backend(["<eos>", "<0x0A>"], chain("Metaspace"), byte_fallback=True), "ByteFallback"),
        (lambda: Tokenizer(models.WordLevel({"a": 0}, "a")), "no decoder"),
        (lambda: toys.python(join=" ".join), "does more than join"),
        (lambda: toys.python(join=lambda tokens: "".join(tokens).replace("!", "?")), "does more than join"),
        (lambda: toys.python(join=lambda tokens: 1 / 0), "ZeroDivisionError"),
    ],
)
def test_a_refusal_names_the_cause_and_what_to_pass(make, cause):
    with pytest.raises(TokenizerError, match=rf"{cause}.*ass Vocabulary\(tokens, eos_token_ids\)"):
        Vocabulary.from_tokenizer(make(), 0)


def test_a_subclass_whose_decode_rewrites_the_text_is_refused():
    class Shouting(type(toys.fast())):
        def _decode(self, *arguments, **options):
            return super()._decode(*arguments, **options).replace("g", "G")

    tokenizer = Shouting(tokenizer_object=toys.backend(), eos_token="<eos>")
    with pytest.raises(TokenizerError, match=r"Shouting\.decode rewrites.*backend_tokenizer"):
        Vocabulary.from_tokenizer(tokenizer)


@pytest.mark.parametrize(
    ("join", "expected"),
    [
        ("".join, ["é".encode(), "▁a".encode(), "Ġa".encode(), b"<0x41>"]),
        (lambda tokens: "".join(tokens).replace("▁", " "), ["é".encode(), b" a", "Ġa".encode(), b"<0x41>"]),
        (
            lambda tokens: "".join(tokens).replace("▁", " ").replace("<0x41>", "A"),
            ["é".encode(), b" a", "Ġa".encode(), b"A"],
        ),
        (decoders.ByteLevel().decode, [b"\xe9", "▁a".encode(), b" a", b"<0x41>"]),
    ],
)
def test_a_tokenizer_in_python_gets_the_spelling_that_its_decode_shows(join, expected):
    tokenizer = toys.python(["<eos>", "a", "é", "▁a", "Ġa", "<0x41>"], join)
    assert all_bytes(Vocabulary.from_tokenizer(tokenizer))[2:] == expected


def test_an_added_token_in_python_has_the_bytes_that_decode_gives_it():
    tokenizer = toys.python()
    tokenizer.add_tokens(["café", "Ġx"])
    ids = [1, len(tokenizer) - 2, len(tokenizer) - 1, 1]
    decoded = tokenizer.decode(ids, spaces_between_special_tokens=False)
    assert Vocabulary.from_tokenizer(tokenizer).decode(ids) == decoded


def test_unused_ids_stay_unused():
    vocabulary = Vocabulary.from_tokenizer(toys.backend({"<eos>": 0, "a b": 1, "c": 4}), 0)
    assert all_bytes(vocabulary) == [b"<eos>", b"a b", None, None, b"c"]


@pytest.mark.parametrize(
    "model",
    [
        models.BPE({"<eos>": 0, "a": 1, "?": 2}, [], unk_token="?"),
        models.WordLevel({"<eos>": 0, "a": 1, "?": 2}, "?"),
        models.Unigram([("<eos>", 0.0), ('"unk_id":1,"byte_fallback":true', 0.0), ("?", 0.0)], 2, False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_models_unknown_token_is_special_with_no_flag(model):
    tokenizer = Tokenizer(model)
    tokenizer.decoder = decoders.Metaspace()
    assert special_ids(Vocabulary.from_tokenizer(tokenizer, 0)) == {0, 2}


def train_sentencepiece(**options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a b c ab"]), model_writer=model, model_type="char", minloglevel=2, **options
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def test_sentencepiece_control_symbols_are_special_and_the_users_are_text():
    model = train_sentencepiece(control_symbols=["<c>"], user_defined_symbols=["<0x41>"], eos_id=-1)
    with pytest.raises(TokenizerError, match="no EOS"):
        Vocabulary.from_tokenizer(model)
    vocabulary = Vocabulary.from_tokenizer(model, model.piece_to_id("<c>"))
    assert special_ids(vocabulary) == set(model.piece_to_id(["<unk>", "<s>", "<c>"]))
    assert vocabulary.decode([model.piece_to_id("<0x41>")]) == "<0x41>"


def test_a_sentencepiece_model_with_a_denormaliser_is_refused(tmp_path):
    rules = tmp_path / "rules.tsv"
    rules.write_text("62\t42\n")
    with pytest.raises(TokenizerError, match="rewrites the text"):
        Vocabulary.from_tokenizer(train_sentencepiece(denormalization_rule_tsv=str(rules)))


def test_an_eos_token_outside_the_vocabulary_is_not_taken_for_the_unknown_one():
    tokenizer = toys.fast()
    tokenizer.unk_token, tokenizer.eos_token = "<eos>", "<missing>"
    with pytest.raises(TokenizerError, match="'<missing>' is not in its vocabulary"):
        Vocabulary.from_tokenizer(tokenizer)
    assert Vocabulary.from_tokenizer(tokenizer, 0).eos_token_ids == (0,)


@pytest.mark.parametrize("thing", [None, 5, b"gpt2", ["a"], {"a": 0}, object(), Tokenizer])
def test_what_is_no_tokenizer_is_refused(thing):
    with pytest.raises(TokenizerError, match="Cannot read a tokenizer from"):
        Vocabulary.from_tokenizer(thing)
