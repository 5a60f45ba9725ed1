"""Hub names and local paths."""

import json
import os

import pytest
import transformers

from tests.tokenizers import toys
from tokendex import TokenizerError, Vocabulary
from tokendex.tokenizers import resolve_vocabulary
from tokendex.tokenizers.readers import loading


@pytest.fixture
def loads(monkeypatch):
    """The arguments of each call to transformers. Every hub name gives a toy."""
    calls, load = [], transformers.AutoTokenizer.from_pretrained

    def spy(name, **options):
        calls.append((name, options))
        return load(name, **options) if os.path.exists(name) else toys.fast()

    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", spy)
    return calls


def test_a_name_is_loaded_once_for_each_revision(loads):
    for revision in (None, "v2", None, "v2"):
        resolve_vocabulary("tests/once", revision=revision)
    assert loads == [("tests/once", {"revision": r, "trust_remote_code": False}) for r in (None, "v2")]


def test_a_folder_is_loaded_once_until_it_changes(tmp_path, loads):
    tokenizer = toys.fast()
    tokenizer.save_pretrained(tmp_path)
    first = Vocabulary.from_tokenizer(tmp_path)
    (tmp_path / "model.safetensors").touch()
    (tmp_path / "logs").mkdir()
    assert Vocabulary.from_tokenizer(str(tmp_path)) is first
    assert len(loads) == 1
    tokenizer.add_tokens(["new"])
    tokenizer.save_pretrained(tmp_path)
    assert first != Vocabulary.from_tokenizer(tmp_path) == Vocabulary.from_tokenizer(tokenizer)


def test_a_file_rewritten_at_once_with_the_same_size_and_date_is_seen(tmp_path):
    file = tmp_path / "toy.json"
    for letter in "abcdefgh":
        toys.backend(["<eos>", letter]).save(str(file))
        os.utime(file, (1, 1))
        assert Vocabulary.from_tokenizer(file, 0).decode([1]) == letter


def test_a_relative_path_follows_the_working_directory(tmp_path, monkeypatch):
    for letter in "ab":
        (tmp_path / letter).mkdir()
        monkeypatch.chdir(tmp_path / letter)
        toys.backend(["<eos>", letter]).save("tokenizer.json")
        assert Vocabulary.from_tokenizer(".", 0).decode([1]) == letter


def test_a_tokenizer_json_takes_its_eos_from_the_config_beside_it(tmp_path):
    file = tmp_path / "tokenizer.json"
    toys.backend().save(str(file))
    with pytest.raises(TokenizerError, match=r"no EOS token\. Pass eos_token_ids"):
        Vocabulary.from_tokenizer(file)
    for eos, expected in [("<eos>", 0), ({"content": "!"}, 6)]:
        (tmp_path / "tokenizer_config.json").write_text(json.dumps({"eos_token": eos}))
        assert Vocabulary.from_tokenizer(file).eos_token_ids == (expected,)
    assert Vocabulary.from_tokenizer(file, 1).eos_token_ids == (1,)


def test_code_that_comes_with_a_tokenizer_is_never_run(tmp_path):
    config = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(TokenizerError, match=r"never runs.*load the tokenizer yourself"):
        Vocabulary.from_tokenizer(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"tokenizer.json": ""},
        {"tokenizer.json": '{"version": "1.0", "mod'},
        {"tokenizer.model": "not a model"},
        {"tekken.json": '{"config": {"default_vocab_size": 1}}'},
        {"source.model": "", "target.model": ""},
        {"tokenizer_config.json": "["},
        {"config.json": '{"model_type": "gpt2"}'},
        {"config.json": '{"model_type": "t5"}'},
    ],
    ids=str,
)
def test_a_folder_with_no_usable_tokenizer_gets_one_line_that_names_it(files, tmp_path):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(TokenizerError) as caught:
        Vocabulary.from_tokenizer(tmp_path, 0)
    assert str(tmp_path) in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_missing_path_is_not_looked_for_on_the_hub(tmp_path, monkeypatch, loads):
    monkeypatch.chdir(tmp_path)
    missing = [tmp_path / "gone", str(tmp_path / "gone"), "./gone", "a/b/c", "tokenizer.json", "", "a\0b/c/d"]
    for path in [*missing, type(tmp_path)("gone")]:
        with pytest.raises(TokenizerError, match="There is no tokenizer at"):
            Vocabulary.from_tokenizer(path)
    assert not loads


def test_a_name_that_the_hub_cannot_have_says_what_to_check():
    with pytest.raises(TokenizerError, match=r"Cannot load a tokenizer from 'not a name'.*Check the name"):
        Vocabulary.from_tokenizer("not a name")


def test_a_failed_load_is_tried_again(monkeypatch):
    outcomes = [OSError("no network"), toys.fast()]

    def load(name, revision):
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return loading.reader_for(outcome)

    monkeypatch.setattr(loading, "_load_pretrained", load)
    with pytest.raises(TokenizerError, match="no network"):
        Vocabulary.from_tokenizer("tests/flaky")
    assert len(Vocabulary.from_tokenizer("tests/flaky")) == len(toys.PIECES)
