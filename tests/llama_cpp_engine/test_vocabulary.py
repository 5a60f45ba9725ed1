import gc
import weakref

import pytest
from llama_cpp import Llama

from tests import families
from tests.llama_cpp_engine.gguf_files import KIND, smollm2_file, write_sentencepiece
from tests.tokenizers.toys import all_bytes, assert_decoder_agrees, special_ids
from tokendex import TokenizerError, Vocabulary


def vocabulary_only(path):
    return Llama(str(path), vocab_only=True, verbose=False)


def test_a_llama_has_the_vocabulary_of_the_tokenizer_that_its_file_came_from(llama):
    vocabulary = Vocabulary.from_tokenizer(llama)
    # llama.cpp stops at the EOS, and also at tokens that it knows by name, such as <|endoftext|>.
    assert {0, 2} <= set(vocabulary.eos_token_ids) <= set(range(17))
    assert vocabulary == Vocabulary.from_tokenizer(smollm2_file("tokenizer.json"), vocabulary.eos_token_ids)
    assert Vocabulary.from_tokenizer(llama, 2) == Vocabulary.from_tokenizer(smollm2_file("tokenizer.json"), 2)
    assert Vocabulary.from_tokenizer(llama) is vocabulary


def test_the_path_of_a_gguf_file_gives_the_same(llama, model_file):
    assert Vocabulary.from_tokenizer(model_file) == Vocabulary.from_tokenizer(llama)


def test_a_sentencepiece_vocabulary_is_the_same_as_in_sentencepiece(tmp_path):
    write_sentencepiece(tmp_path / "mistral.gguf")
    vocabulary = Vocabulary.from_tokenizer(vocabulary_only(tmp_path / "mistral.gguf"))
    assert vocabulary == families.vocabulary("sentencepiece")
    assert_decoder_agrees(vocabulary, families.tokenizer("sentencepiece").decode)


def test_long_added_and_unused_tokens(tmp_path):
    extra = [("▁" * 1024, KIND.NORMAL), ("<my▁own>", KIND.USER_DEFINED), ("[PAD1]", KIND.UNUSED)]
    write_sentencepiece(tmp_path / "more.gguf", extra)
    vocabulary = Vocabulary.from_tokenizer(tmp_path / "more.gguf")
    assert all_bytes(vocabulary)[-3:] == [b" " * 1024, "<my▁own>".encode(), None]
    assert special_ids(vocabulary) == special_ids(families.vocabulary("sentencepiece"))


def test_a_llama_is_neither_changed_nor_kept_alive(model_file):
    llama = vocabulary_only(model_file)
    members = set(vars(llama))
    Vocabulary.from_tokenizer(llama)
    assert set(vars(llama)) == members
    reference = weakref.ref(llama)
    del llama
    gc.collect()
    assert reference() is None


# llama-cpp-python's own finaliser fails on a model that did not load.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_closed_llama_and_a_broken_file_are_errors_and_not_crashes(model_file, tmp_path):
    llama = vocabulary_only(model_file)
    llama.close()
    with pytest.raises(TokenizerError, match="has been closed"):
        Vocabulary.from_tokenizer(llama)
    with model_file.open("rb") as file:
        (tmp_path / "cut.gguf").write_bytes(file.read(10_000))
    with pytest.raises(TokenizerError, match=r"Cannot load a tokenizer from .*cut\.gguf"):
        Vocabulary.from_tokenizer(tmp_path / "cut.gguf")
