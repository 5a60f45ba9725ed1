"""The digest under which a vocabulary waits for the next process."""

import copy
import os
import subprocess
import sys

import pytest
from tokenizers import Tokenizer, decoders, models, normalizers

from tests import families
from tests.tokenizers import toys
from tokendex import Vocabulary
from tokendex.tokenizers import resolve_vocabulary, vocabulary_to_bytes
from tokendex.tokenizers import vocabulary as vocabulary_module


class Store(dict):
    def recall(self, digest):
        return Vocabulary._from_bytes(self[digest]) if digest in self else None

    def remember(self, digest, vocabulary):
        self[digest] = vocabulary_to_bytes(vocabulary)


def changed(tokenizer, change):
    change(tokenizer)
    return tokenizer


def unigram(pieces, unknown):
    tokenizer = Tokenizer(models.Unigram([(piece, 0.0) for piece in pieces], unknown, False))
    tokenizer.decoder = decoders.Metaspace()
    return tokenizer


def lowering(backend):
    backend.normalizer = normalizers.Lowercase()
    backend.add_tokens(["NEW"])


def test_tokenizers_that_differ_in_any_way_never_get_each_others_vocabulary():
    pieces = ["<eos>", "a", "Ġb"]
    makers = [
        lambda: toys.backend(pieces),
        lambda: toys.backend(["<eos>", "Ġb", "a"]),
        lambda: toys.backend(["<eos>", "a", "Ġc"]),
        lambda: toys.backend(["<eos>", "aĠ", "b"]),
        *[lambda mark=mark: toys.backend(["<eos>", f"a{mark}b", "c"]) for mark in ' \0\uffff"'],
        *[lambda mark=mark: toys.backend(["<eos>", "a", f"b{mark}c"]) for mark in ' \0\uffff"'],
        lambda: toys.backend({"<eos>": 0, "a": 1, "Ġb": 3}),
        lambda: toys.backend({"<eos>": 0, "a": 1, "Ġb": 4}),
        lambda: toys.backend(pieces, decoders.Metaspace()),
        lambda: toys.backend(pieces, decoders.Metaspace("Ġ")),
        lambda: toys.backend(pieces, unk_token="a"),
        lambda: changed(toys.backend(pieces), lambda backend: backend.add_special_tokens(["Ġb"])),
        lambda: changed(toys.backend(pieces), lambda backend: backend.add_special_tokens(["NEW"])),
        lambda: changed(toys.backend(pieces), lambda backend: backend.add_tokens(["NEW"])),
        lambda: changed(toys.backend(pieces), lowering),
        lambda: unigram(pieces, 0),
        lambda: unigram(pieces, 1),
        lambda: unigram(["<eos>", "Ġb", "a"], 0),
    ]
    store = Store()
    for _ in range(2):
        for make in makers:
            for eos in (0, [0, 1]):
                assert resolve_vocabulary(make(), eos, store=store) == Vocabulary.from_tokenizer(make(), eos)
    assert len(store) >= 2 * (len(makers) - 1)


@pytest.mark.parametrize("family", ["gpt2", "t5", "sentencepiece"])
def test_a_shelved_vocabulary_spares_the_reading(family, monkeypatch):
    store, expected = Store(), families.vocabulary(family)
    assert resolve_vocabulary(copy.copy(families.tokenizer(family)), store=store) == expected
    monkeypatch.delattr(vocabulary_module, "_build")
    recalled = resolve_vocabulary(copy.copy(families.tokenizer(family)), store=store)
    assert (recalled, recalled._label, len(store)) == (expected, expected._label, 1)


def test_the_digest_is_blind_to_padding_truncation_and_names():
    store, plain, padded = Store(), toys.fast(), toys.fast()
    padded.pad_token, padded.name_or_path = "!", "another"
    padded(["a", "abab"], padding=True, truncation=True, max_length=2)
    assert resolve_vocabulary(plain, store=store) == resolve_vocabulary(padded, store=store)
    assert len(store) == 1


def test_a_tokenizer_whose_code_decides_the_bytes_is_not_shelved():
    store = Store()
    resolve_vocabulary(toys.python(), store=store)
    assert not store


def test_another_process_has_the_same_digest_and_loads_no_library_that_it_does_not_use(tmp_path):
    file = tmp_path / "tokenizer.json"
    families.tokenizer("smollm2").backend_tokenizer.save(str(file))
    store = Store()
    resolve_vocabulary(file, 2, store=store)
    script = """
import sys
from tokendex.tokenizers import resolve_vocabulary
class Store:
    recall = print
    def remember(self, digest, vocabulary): pass
resolve_vocabulary(sys.argv[1], 2, store=Store())
print(*{"torch", "transformers", "tiktoken", "sentencepiece", "mistral_common"} & sys.modules.keys())
"""
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-c", script, file], env=environment, text=True)
    assert output.split() == list(store)
