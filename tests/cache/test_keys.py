"""What shares an entry and what never does."""

import enum
import os
import re

import pytest

from tests import families
from tests.cache.support import EOS, PHONE, ROOT, TOKENS, TOY, entry_files, is_right, run
from tokendex import IndexCache, Limits, PatternError, Vocabulary, compile_index
from tokendex.index import COMPILER_REVISION, Source, regex_source

WORDS = r"[a-z]{1,8}( [0-9]+)?"


@pytest.mark.slow
def test_a_second_process_hits_for_each_family_and_compiles_nothing(folder):
    script = f"""
        import hashlib
        sys.modules["torch"] = None  # Importing it would take most of this test's time.
        from tests import families
        from tokendex import default_cache

        if os.environ["PYTHONHASHSEED"] == "2":
            before_each_compile(lambda pattern: sys.exit("it compiled"))
        seen = {{}}
        for name in families.FAMILIES:
            index = get_index({WORDS!r}, families.tokenizer(name))
            state, masks = index.initial_state, hashlib.sha256()
            for _ in range(6):
                allowed = index.allowed_tokens(state)
                masks.update(allowed.tobytes())
                state = index.next_state(state, int(allowed[len(allowed) // 2]))
            seen[name] = index.vocabulary.fingerprint, masks.hexdigest()
        report([seen, tiers(default_cache().stats)])
    """
    (first, cold), _ = run(script, PYTHONHASHSEED=1)
    (second, warm), _ = run(script, PYTHONHASHSEED=2)
    count = len(families.FAMILIES)
    assert (cold, warm) == ([0, 0, 0, count], [0, count, 0, 0])
    assert second == first
    # The second process recalled its vocabularies. These were read from the tokenizers, with a third seed.
    assert {name: first[name][0] for name in first} == {
        name: families.vocabulary(name).fingerprint for name in families.FAMILIES
    }


def changed(replacements):
    return [replacements.get(token_id, token) for token_id, token in enumerate(TOKENS)]


@pytest.mark.parametrize(
    "other",
    [
        pytest.param(Vocabulary(changed({259: b"13"}), EOS), id="one byte"),
        pytest.param(Vocabulary(changed({258: b"12", 259: b"ab"}), EOS), id="swapped ids"),
        pytest.param(Vocabulary(changed({258: b"a", 259: b"b12"}), EOS), id="a moved boundary"),
        pytest.param(Vocabulary([*TOKENS, b"123"], EOS), id="an added token"),
        pytest.param(Vocabulary(TOKENS, EOS, [259]), id="special tokens"),
        pytest.param(Vocabulary(TOKENS, 257, [EOS]), id="EOS"),
        pytest.param(Vocabulary(TOKENS, [EOS, 257]), id="a second EOS"),
    ],
)
def test_vocabularies_that_differ_never_share_an_entry(folder, other):
    cache = IndexCache(folder)
    for vocabulary in TOY, other:
        assert is_right(cache.get_index(PHONE, vocabulary), PHONE, vocabulary)
    assert (cache.stats.misses, len(entry_files(folder))) == (2, 2)


def test_two_tokenizers_with_one_name_and_one_mutated_after_use_never_share_an_entry(folder):
    cache, tokenizer = IndexCache(folder), families.fresh_tokenizer("gpt2")
    mutations = [
        lambda: None,
        lambda: tokenizer.add_tokens(["555-0100"]),
        lambda: tokenizer.add_special_tokens({"additional_special_tokens": ["555"]}),
        lambda: setattr(tokenizer, "eos_token", "!"),
    ]
    indexes = []
    for mutate in mutations:
        mutate()
        indexes.append(cache.get_index(PHONE, tokenizer))
    assert cache.stats.misses == len(entry_files(folder)) == 4
    first = [set(index.allowed_tokens(index.initial_state).tolist()) for index in indexes]
    assert first[1] - first[0] == {tokenizer.convert_tokens_to_ids("555-0100")}
    assert first[1] - first[2] == {tokenizer.convert_tokens_to_ids("555")}
    assert indexes[3].vocabulary.eos_token_ids == (0,)

    namesake = families.tokenizer("gpt2")
    assert namesake.name_or_path == tokenizer.name_or_path
    assert cache.get_index(PHONE, namesake) is indexes[0]


@pytest.mark.slow
def test_the_same_content_shares_an_entry(folder, tmp_path):
    IndexCache(folder).get_index(PHONE, families.tokenizer("gpt2"))
    families.tokenizer("gpt2").save_pretrained(tmp_path / "saved")
    padded = families.fresh_tokenizer("gpt2")
    padded.pad_token = padded.eos_token
    padded(["a", "a b c"], padding=True, truncation=True, max_length=2)
    names = ["openai-community/gpt2", "distilbert/distilgpt2", tmp_path / "saved"]
    cache = IndexCache(folder, max_memory=0)
    for tokenizer in [*names, padded, families.vocabulary("gpt2")]:
        cache.get_index(PHONE, tokenizer)
    padded.pad_token_id = 0
    cache.get_index(PHONE, padded)
    assert (cache.stats.disk_hits, cache.stats.misses, len(entry_files(folder))) == (6, 0, 1)


def test_flags_and_options_count_and_limits_do_not(folder):
    cache = IndexCache(folder)
    for pattern in "ab", re.compile("ab", re.IGNORECASE), "ab\ud800|ab":
        assert cache.get_index(pattern, TOY).to_bytes() == compile_index(pattern, TOY).to_bytes()
    cache._get(regex_source("ab", leading_space=True), TOY)
    assert cache.stats.misses == 4
    cache.get_index(re.compile("ab"), TOY, limits=Limits(max_states=1))
    assert cache.stats.misses == 4


def test_a_pattern_counts_by_its_text_and_not_by_how_it_prints(folder):
    for text in "yes", "non":
        pattern = enum.Enum("Patterns", {"ANSWER": text}, type=str).ANSWER
        assert is_right(IndexCache(folder).get_index(pattern, TOY), text)


def test_eos_ids_count_as_a_set(folder):
    cache = IndexCache(folder)
    index = cache.get_index(PHONE, TOY, eos_token_ids=[257, EOS])
    assert cache.get_index(PHONE, TOY, eos_token_ids=(EOS, 257, EOS)) is index
    assert index.vocabulary.eos_token_ids == (EOS, 257)


def test_no_part_of_a_key_can_run_into_its_neighbour():
    sources = [Source("regex", "a", "{}"), Source("schema", "a", "{}"), Source("regex", "a{", "}")]
    assert len({source.key(TOY.fingerprint).digest for source in sources}) == 3


def test_only_a_pattern_that_uses_unicode_tables_misses_on_another_python(folder):
    script = r"""
        cache = IndexCache()
        report([[cache.get_index(pattern, TOY), cache.stats.misses][1] for pattern in ("[0-9]", r"\d")])
    """
    assert run(script)[0] == [1, 2]
    another = "import unicodedata; unicodedata.unidata_version = '99.0.0'\n"
    (folder.parent / "sitecustomize.py").write_text(another)
    assert run(script, PYTHONPATH=f"{folder.parent}{os.pathsep}{ROOT}")[0] == [0, 1]


def test_two_releases_share_a_directory_without_disturbing_each_other(folder, monkeypatch):
    future = folder / "tokendex-v2" / f"{'0' * 64}.vocabulary"
    future.parent.mkdir(parents=True)
    future.write_bytes(b"a later layout")
    ours, misses = COMPILER_REVISION, []
    for revision in ours, ours + 1, ours, ours + 1:
        monkeypatch.setattr("tokendex.index.source.COMPILER_REVISION", revision)
        cache = IndexCache(folder)
        cache.get_index(PHONE, TOY)
        misses.append(cache.stats.misses)
    assert misses == [1, 1, 0, 0]
    cache.clear()
    assert future.exists()


def test_a_regex_that_an_earlier_compiler_misread_is_no_hit(folder, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("tokendex.index.source.COMPILER_REVISION", 3)
        earlier.setattr("tokendex.frontends.regex.foreign.foreign_class", lambda pattern, start: None)
        for pattern in "[[:digit:]]", "[0-9]":
            IndexCache(folder).get_index(pattern, TOY)
    cache = IndexCache(folder)
    with pytest.raises(PatternError, match="POSIX"):
        cache.get_index("[[:digit:]]", TOY)
    cache.get_index("[0-9]", TOY)
    assert cache.stats.disk_hits == 1
