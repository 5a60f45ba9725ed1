"""A chat format comes from a GGUF file's own template and tokens."""

import pytest
from llama_cpp import Llama

from tests.llama_cpp_engine.gguf_files import write_sentencepiece
from tests.structures.templates import TEMPLATES, learnt
from tokendex import TokenizerError
from tokendex.structures import ChatFormat


def test_a_llama_and_its_file_give_the_format_of_their_template(tmp_path):
    name, path = "a list with long ids", tmp_path / "tools.gguf"
    write_sentencepiece(path, template=TEMPLATES[name][1])
    for source in path, str(path), Llama(str(path), vocab_only=True, verbose=False):
        assert ChatFormat.from_tokenizer(source) == learnt(name)


def test_a_file_with_no_template_is_refused(tmp_path):
    write_sentencepiece(tmp_path / "base.gguf")
    with pytest.raises(TokenizerError, match="has no chat template"):
        ChatFormat.from_tokenizer(tmp_path / "base.gguf")
