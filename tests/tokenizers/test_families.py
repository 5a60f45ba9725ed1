"""Real tokenizers of every kind, against their own decoders and against each other."""

import shutil

import pytest
import tiktoken
import transformers
from huggingface_hub import hf_hub_download
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from tiktoken.load import data_gym_to_mergeable_bpe_ranks
from tokenizers import ByteLevelBPETokenizer, Tokenizer

from tests import families
from tests.tokenizers.toys import all_bytes, assert_decoder_agrees, special_ids
from tokendex import TokenizerError, Vocabulary

# A key must be the same under every version of transformers, so each version's run checks these.
FINGERPRINTS = {
    "gpt2": "91b14c7f240a",
    "smollm2": "3ae3ca0a1c8c",
    "roberta": "ce1bdb39a169",
    "t5": "ed8d7d48c8f1",
    "xlm-roberta": "873c5dc81b01",
    "sentencepiece": "e696b89586d4",
    "tekken": "411f825231e9",
}
SPECIAL = {
    "gpt2": {50256},
    "smollm2": set(range(17)),
    "roberta": {0, 1, 2, 3, 50264},
    "t5": {0, 1, 2, *range(32000, 32100)},
    "xlm-roberta": {0, 1, 2, 3, 250001},
    "sentencepiece": set(range(751)),
    "tekken": set(range(1000)),
}
OLD_TRANSFORMERS = transformers.__version__.startswith("4.")
SENTENCEPIECE = str(families.mistral_file("sentencepiece"))


def own_decoder(tokenizer):
    if isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
        return lambda ids: tokenizer.decode(ids, clean_up_tokenization_spaces=False)
    return tokenizer.decode


@pytest.mark.slow
@pytest.mark.parametrize("family", families.FAMILIES)
def test_every_token_has_the_bytes_that_its_decoder_gives_it(family):
    vocabulary = families.vocabulary(family)
    assert_decoder_agrees(vocabulary, own_decoder(families.tokenizer(family)))
    assert special_ids(vocabulary) == SPECIAL[family]
    assert all(all_bytes(vocabulary))
    assert vocabulary.fingerprint.startswith(FINGERPRINTS[family])


def test_the_oracle_notices_one_wrong_byte():
    tokens = all_bytes(families.vocabulary("gpt2"))
    tokens[tokens.index(b"\xe2\x80")] = b"\xe2\x81"
    with pytest.raises(AssertionError):
        assert_decoder_agrees(Vocabulary(tokens, 50256), own_decoder(families.tokenizer("gpt2")))


def test_sentencepiece_marks_are_spaces_and_bytes():
    model, vocabulary = families.tokenizer("sentencepiece"), families.vocabulary("sentencepiece")
    ids = model.piece_to_id(["▁a", "<0x0A>", "<0xFF>", "<0x61>", "a", "[INST]"])
    assert [vocabulary._table.spelling(i) for i in ids] == [b" a", b"\n", b"\xff", b"a", b"a", b"[INST]"]


@pytest.mark.parametrize("name", ["openai-community/gpt2", "distilbert/distilgpt2"])
def test_a_hub_name_gives_the_loaded_tokenizers_vocabulary(name):
    vocabulary = Vocabulary.from_tokenizer(name)
    assert (vocabulary, vocabulary._label) == (families.vocabulary("gpt2"), name)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["smollm2", "t5"])
def test_a_saved_copy_is_the_same_as_a_folder_a_file_and_a_bare_tokenizer(family, tmp_path):
    expected = families.vocabulary(family)
    families.tokenizer(family).save_pretrained(tmp_path)
    file = tmp_path / "tokenizer.json"
    assert Vocabulary.from_tokenizer(tmp_path) == expected
    assert Vocabulary.from_tokenizer(str(file)) == expected
    assert Vocabulary.from_tokenizer(Tokenizer.from_file(str(file)), expected.eos_token_ids) == expected


@pytest.mark.slow
@pytest.mark.parametrize("family", families.MISTRAL_FILES)
def test_mistrals_files_are_the_same_by_path_and_in_each_wrapper(family):
    path = families.mistral_file(family)
    backend = getattr(transformers, "MistralCommonTokenizer" if OLD_TRANSFORMERS else "MistralCommonBackend")
    wrapped = backend(str(path))
    mistral = wrapped.tokenizer
    assert isinstance(mistral, MistralTokenizer)
    for form in (path, wrapped, mistral, mistral.instruct_tokenizer, mistral.instruct_tokenizer.tokenizer):
        assert Vocabulary.from_tokenizer(form) == families.vocabulary(family)


@pytest.mark.slow
def test_a_sentencepiece_model_is_the_same_on_each_transformers_backend(tmp_path):
    shutil.copy(SENTENCEPIECE, tmp_path / "tokenizer.model")
    converted = transformers.LlamaTokenizerFast.from_pretrained(tmp_path)
    if OLD_TRANSFORMERS:
        direct = transformers.LlamaTokenizer(SENTENCEPIECE)
    else:
        direct = transformers.SentencePieceBackend(vocab_file=SENTENCEPIECE, eos_token="</s>")
    for form in (converted, direct, tmp_path):
        assert Vocabulary.from_tokenizer(form) == families.vocabulary("sentencepiece")
    assert_decoder_agrees(Vocabulary.from_tokenizer(converted), own_decoder(converted))


def test_gpt2_is_the_same_in_tiktoken_and_in_each_class_of_hugging_face():
    expected = families.vocabulary("gpt2")
    name = families.HUB_NAMES["gpt2"]
    vocab, merges = hf_hub_download(name, "vocab.json"), hf_hub_download(name, "merges.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIKTOKEN_CACHE_DIR", "")
        ranks = data_gym_to_mergeable_bpe_ranks(merges, vocab)
    encoding = tiktoken.Encoding(
        "gpt2", pat_str=".", mergeable_ranks=ranks, special_tokens={"<|endoftext|>": 50256}
    )
    assert Vocabulary.from_tokenizer(encoding) == expected
    assert Vocabulary.from_tokenizer(ByteLevelBPETokenizer(vocab, merges), 50256) == expected
    # This class has a `decode` of its own, and in 4.57 it is written in Python.
    assert Vocabulary.from_tokenizer(transformers.CodeGenTokenizer.from_pretrained(name)) == expected


def test_tiktoken_may_leave_ids_unused_and_name_no_eos():
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding("toy", pat_str=".", mergeable_ranks=ranks, special_tokens={"<stop>": 258})
    with pytest.raises(TokenizerError, match=r"no EOS token. Pass eos_token_ids"):
        Vocabulary.from_tokenizer(encoding)
    vocabulary = Vocabulary.from_tokenizer(encoding, 258)
    assert all_bytes(vocabulary)[255:] == [b"\xff", None, None, b"<stop>"]


@pytest.mark.parametrize(("name", "first_byte"), [("ByT5Tokenizer", 3), ("PerceiverTokenizer", 6)])
def test_byte_tokenizers_in_python_give_single_bytes(name, first_byte):
    vocabulary = Vocabulary.from_tokenizer(getattr(transformers, name)())
    text = sorted(set(range(len(vocabulary))) - special_ids(vocabulary))
    assert text == list(range(first_byte, first_byte + 256))
    assert [vocabulary._table.spelling(i) for i in text] == [bytes([byte]) for byte in range(256)]


def test_a_processor_stands_for_its_tokenizer():
    tokenizer = families.tokenizer("gpt2")
    processor = transformers.Wav2Vec2Processor.__new__(transformers.Wav2Vec2Processor)
    processor.tokenizer = tokenizer
    assert Vocabulary.from_tokenizer(processor) == families.vocabulary("gpt2")
    processor.tokenizer = families.tokenizer("t5")
    assert Vocabulary.from_tokenizer(processor) == families.vocabulary("t5")


def test_bert_is_refused_for_its_eos_and_for_its_decoder():
    bert = transformers.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    with pytest.raises(TokenizerError, match=r"no EOS token. Pass eos_token_ids"):
        Vocabulary.from_tokenizer(bert)
    with pytest.raises(TokenizerError, match=r"WordPiece.*Pass Vocabulary\(tokens, eos_token_ids\)"):
        Vocabulary.from_tokenizer(bert, bert.sep_token_id)


@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_added_tokens_are_text_with_the_decoders_bytes_unless_flagged(family):
    tokenizer = families.fresh_tokenizer(family)
    size = len(tokenizer)
    tokenizer.add_tokens(["two words", "naïveté", "Ġzq", "▁zq▁", "日本語だ", "<0x0A>", "ﬁﬁ"])
    tokenizer.add_special_tokens({"sep_token": "<tool▁call>"})
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    decode, (letter,) = own_decoder(tokenizer), tokenizer.convert_tokens_to_ids(["a"])
    for token_id in range(size, size + 7):
        assert vocabulary.decode([letter, token_id, letter]) == decode([letter, token_id, letter])
    assert special_ids(vocabulary) == SPECIAL[family] | {size + 7}
    assert vocabulary._table.spelling(size + 7) == "<tool▁call>".encode()


def test_padding_and_truncation_change_nothing_and_reading_changes_nothing():
    tokenizer = families.fresh_tokenizer("gpt2")
    tokenizer.pad_token_id = 0
    tokenizer(["a", "a b c"], padding=True, truncation=True, max_length=2)
    backend = tokenizer.backend_tokenizer
    assert 0 in tokenizer.all_special_ids
    assert backend.padding
    before = dict(vars(tokenizer)), dict(vars(backend)), backend.to_str()
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert (vocabulary, vocabulary.decode([0])) == (families.vocabulary("gpt2"), "!")
    assert (vars(tokenizer), vars(backend), backend.to_str()) == before
