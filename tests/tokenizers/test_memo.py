"""A tokenizer is read once, and again when it has changed."""

import copy
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import transformers
from tokenizers import AddedToken, decoders

from tests import families
from tests.tokenizers import toys
from tests.tokenizers.toys import all_bytes, special_ids
from tokendex import Vocabulary
from tokendex.tokenizers import token_table
from tokendex.tokenizers import vocabulary as vocabulary_module
from tokendex.tokenizers.readers.tokenizers import FEW_ADDED_TOKENS

KEEP_EXTRA = (
    {"replace_additional_special_tokens": False}
    if transformers.__version__.startswith("4.")
    else {"replace_extra_special_tokens": False}
)
MUTATIONS = {
    "a new token": lambda tokenizer: tokenizer.add_tokens(["new"]),
    "a new special token": lambda tokenizer: tokenizer.add_special_tokens({"pad_token": "<pad>"}),
    "another EOS": lambda tokenizer: setattr(tokenizer, "eos_token", "!"),
    "another EOS id": lambda tokenizer: setattr(tokenizer, "eos_token_id", 2),
    "an old token named": lambda tokenizer: tokenizer.add_special_tokens({"sep_token": "!"}),
    "an old token as the extra one": lambda tokenizer: tokenizer.add_special_tokens(
        {"additional_special_tokens": ["!"]}
    ),
    "an old token as one more extra": lambda tokenizer: tokenizer.add_special_tokens(
        {"additional_special_tokens": ["!"]}, **KEEP_EXTRA
    ),
}


@pytest.fixture
def reads(monkeypatch):
    """The labels of the tokenizers that have been read in full."""
    labels, build = [], vocabulary_module._build
    monkeypatch.setattr(
        vocabulary_module, "_build", lambda reader, eos: labels.append(reader.label()) or build(reader, eos)
    )
    return labels


def with_added(make, count):
    tokenizer = make()
    tokenizer.add_special_tokens({"additional_special_tokens": [f"<{i}>" for i in range(count + 1)]})
    return tokenizer


@pytest.mark.parametrize("mutation", MUTATIONS)
@pytest.mark.parametrize("added", [0, 2 * FEW_ADDED_TOKENS])
@pytest.mark.parametrize("make", [toys.fast, toys.python])
def test_a_mutation_after_first_use_is_seen(make, added, mutation):
    used, unused = with_added(make, added), with_added(make, added)
    before = Vocabulary.from_tokenizer(used)
    for tokenizer in (used, unused):
        MUTATIONS[mutation](tokenizer)
    assert before != Vocabulary.from_tokenizer(used) == Vocabulary.from_tokenizer(unused)


@pytest.mark.parametrize(
    ("make", "added"), [(toys.fast, 0), (toys.python, 0), (toys.python, 2 * FEW_ADDED_TOKENS)]
)
@pytest.mark.parametrize("token", ["!", "new"])
def test_a_token_flagged_by_add_tokens_is_seen(make, added, token):
    tokenizer = with_added(make, added)
    tokenizer.add_tokens(["new"])
    token_id = tokenizer.convert_tokens_to_ids(token)
    assert token_id not in special_ids(Vocabulary.from_tokenizer(tokenizer))
    tokenizer.add_tokens([AddedToken(token, special=True, normalized=False)], special_tokens=True)
    assert token_id in special_ids(Vocabulary.from_tokenizer(tokenizer))


def test_a_copy_shows_a_flag_that_the_check_cannot_see():
    tokenizer = with_added(toys.fast, 2 * FEW_ADDED_TOKENS)
    token_id = tokenizer.convert_tokens_to_ids("!")
    assert token_id not in special_ids(Vocabulary.from_tokenizer(tokenizer))
    tokenizer.add_tokens(["!"], special_tokens=True)
    assert token_id in special_ids(Vocabulary.from_tokenizer(copy.deepcopy(tokenizer)))


@pytest.mark.parametrize(
    "mutate",
    [
        lambda backend: backend.add_tokens(["new"]),
        lambda backend: setattr(backend.model, "unk_token", "!"),
        lambda backend: backend.add_special_tokens(["!"]),
        lambda backend: setattr(backend, "decoder", decoders.Metaspace()),
        lambda backend: setattr(backend, "model", toys.backend(["<eos>", *"hijklmnopqr"]).model),
    ],
)
def test_a_mutation_of_the_backend_is_seen(mutate):
    tokenizer = toys.fast()
    backend = tokenizer.backend_tokenizer
    before = Vocabulary.from_tokenizer(tokenizer), Vocabulary.from_tokenizer(backend, 0)
    mutate(backend)
    expected = Vocabulary.from_tokenizer(copy.deepcopy(backend), 0)
    assert expected not in before
    assert Vocabulary.from_tokenizer(tokenizer) == Vocabulary.from_tokenizer(backend, 0) == expected


def test_another_model_loaded_into_a_sentencepiece_processor_is_seen():
    model = families.fresh_tokenizer("sentencepiece")
    assert len(Vocabulary.from_tokenizer(model)) == 32768
    model.Load(str(families.mistral_file("sentencepiece").with_name("tokenizer.model.v1")))
    assert len(Vocabulary.from_tokenizer(model)) == 32000


@pytest.mark.parametrize("make", [toys.fast, toys.python])
def test_what_a_server_does_for_each_request_reads_nothing_again(make, reads):
    tokenizer = make()
    seen = []
    for _ in range(3):
        tokenizer.pad_token = tokenizer.eos_token
        tokenizer.padding_side = "left"
        tokenizer.pad({"input_ids": [[1], [1, 2]]})
        seen += [Vocabulary.from_tokenizer(tokenizer), Vocabulary.from_tokenizer(tokenizer, [2, 0])]
    assert len(reads) == 1
    assert seen[0] is seen[4]
    assert [vocabulary.eos_token_ids for vocabulary in seen[:2]] == [(0,), (0, 2)]


def test_a_repeated_call_never_walks_many_added_tokens():
    class Spy:
        """Lets through only those calls on the backend whose cost is the same for any tokenizer."""

        def __init__(self, backend):
            self.backend, self.watching = backend, False

        def get_vocab_size(self, with_added_tokens=True):
            assert not (self.watching and with_added_tokens)
            return self.backend.get_vocab_size(with_added_tokens)

        def __getattr__(self, name):
            assert not self.watching or name in {"id_to_token", "token_to_id", "decoder", "model"}
            return getattr(self.backend, name)

    tokenizer = with_added(toys.fast, 1000)
    spy = tokenizer._tokenizer = Spy(tokenizer._tokenizer)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    spy.watching = True
    assert Vocabulary.from_tokenizer(tokenizer) is vocabulary


@pytest.mark.parametrize("make", [toys.fast, toys.python])
def test_the_memo_keeps_neither_a_tokenizer_nor_its_vocabulary_alive(make):
    tokenizer = make(["<eos>", "a", make.__name__])
    references = weakref.ref(tokenizer), weakref.ref(Vocabulary.from_tokenizer(tokenizer))
    assert references[1]() is not None
    del tokenizer
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_new_tokenizer_at_a_dead_ones_address_gets_its_own_vocabulary():
    for number in range(100):
        pieces = [*toys.PIECES[:3], f"n{number}", *toys.PIECES[4:]]
        assert all_bytes(Vocabulary.from_tokenizer(toys.backend(pieces), 0))[3] == b"n%d" % number


def test_tokenizers_with_one_name_keep_their_own_content():
    first, second = toys.fast(["<eos>", "a", "b"]), toys.fast(["<eos>", "b", "a"])
    first.name_or_path = second.name_or_path = "same"
    assert Vocabulary.from_tokenizer(first) != Vocabulary.from_tokenizer(second)


def test_equal_tokenizers_share_what_the_engine_builds_on():
    first, second = toys.fast(), toys.python()
    assert token_table(Vocabulary.from_tokenizer(first)) is token_table(Vocabulary.from_tokenizer(second))


def test_threads_that_start_together_read_once(reads):
    tokenizer = copy.copy(families.tokenizer("gpt2"))
    barrier = threading.Barrier(8)

    def work(_):
        barrier.wait()
        tokenizer("Encoding goes on meanwhile.")
        return Vocabulary.from_tokenizer(tokenizer)

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(8)))
    assert len(reads) == len(set(map(id, results))) == 1
