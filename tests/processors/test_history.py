"""Telling generations apart from the tokens alone, as every caller but `generate` needs."""

import copy
import multiprocessing
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
import torch

from tests.processors.toys import AB, ABB, EOS, MARK, ONE, SPACE, TOKENS, TOY, A, B, allowed, oracle
from tokendex import LimitError, Limits, PatternError, SchemaError, TokendexError
from tokendex.cache import IndexCache
from tokendex.generation import Generation
from tokendex.processors import (
    JSONLogitsProcessor,
    JSONPrefixAllowedTokens,
    RegexLogitsProcessor,
    RegexPrefixAllowedTokens,
)

START = {A, AB}


@pytest.fixture
def processor():
    return RegexLogitsProcessor("ab1", TOY)


def in_another_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def test_rows_may_be_reordered_repeated_and_shortened():
    rng, expected = random.Random(0), oracle("(ab|b)+1", 5)
    processor = RegexLogitsProcessor("(ab|b)+1", TOY, max_new_tokens=5)
    seen = [[[]] * 4]
    assert allowed(processor, [[SPACE]] * 4) == [expected([])] * 4
    for _ in range(200):
        parents = [row for row in rng.choice(seen) if expected(row) - {EOS}]
        if parents:
            rows = [[*row, rng.choice(sorted(expected(row) - {EOS}))] for row in rng.choices(parents, k=4)]
            assert allowed(processor, [[SPACE, *row] for row in rows]) == [expected(row) for row in rows]
            seen.append(rows)
    assert max(len(rows[0]) for rows in seen) == 4


@pytest.mark.parametrize("stray", [B, EOS, MARK, 10**6, -1])
def test_a_forbidden_token_leaves_only_eos(processor, stray):
    allowed(processor, [[SPACE]])
    assert allowed(processor, [[SPACE, stray]]) == [{EOS}]
    assert allowed(processor, [[SPACE, stray, A]]) == [{EOS}]
    assert allowed(processor, [[SPACE, A]]) == [{B}]


def test_a_finished_row_takes_padding_while_the_others_go_on():
    processor = RegexLogitsProcessor("1|aaaa", TOY)
    rows = np.array([[B, ONE, EOS, SPACE, SPACE], [B, A, A, A, A]])
    steps = [allowed(processor, rows[:, :length]) for length in range(1, 6)]
    assert steps == [[{ONE, A}] * 2, [{EOS}, {A}], [{EOS}, {A}], [{EOS}, {A}], [{EOS}, {EOS}]]


@pytest.mark.parametrize(
    "prompt",
    [
        [SPACE],
        [B],
        [SPACE, ONE],
        [SPACE, AB, ONE, SPACE],
        [SPACE, AB, ONE, EOS, A],
        [SPACE, AB, ONE, A, A],
        [],
    ],
    ids=["same", "other", "longer", "answer and one", "answer, EOS and one", "answer and two", "empty"],
)
def test_the_next_prompt_starts_afresh(processor, prompt):
    for ids in [SPACE], [SPACE, AB], [SPACE, AB, ONE]:
        allowed(processor, ids)
    for _ in range(2):
        assert allowed(processor, prompt) == START
        assert allowed(processor, [*prompt, A]) == {B}


def test_one_new_prompt_makes_the_whole_batch_new(processor):
    allowed(processor, [[SPACE], [SPACE]])
    assert allowed(processor, [[SPACE, A], [B, B]]) == [START, START]


def test_a_row_may_join_when_rows_are_passed_one_at_a_time(processor):
    steps = [[SPACE]], [[SPACE, A], [B, B]], [[SPACE, A, B], [B, B, A]]
    assert [[allowed(processor, row) for row in rows] for rows in steps] == [
        [START],
        [{B}, START],
        [{ONE}, {B}],
    ]


def test_a_generation_may_pass_through_an_earlier_prompt(processor):
    assert allowed(processor, [SPACE, A, B]) == START
    assert [allowed(processor, [SPACE, A, B][:length]) for length in (1, 2, 3)] == [START, {B}, {ONE}]


def test_logits_may_lack_tokens_that_the_match_does_not_need():
    assert RegexLogitsProcessor("a|1", TOY)([B], np.zeros(3)).tolist() == [-np.inf, 0, -np.inf]


def test_reset_settles_what_the_tokens_cannot(processor):
    allowed(processor, [SPACE])
    assert allowed(processor, [SPACE, A]) == {B}
    processor.reset()
    assert allowed(processor, [SPACE, A]) == START


def test_another_threads_reset_or_prompt_leaves_a_generation_alone(processor):
    allowed(processor, [SPACE])
    allowed(processor, [SPACE, A])
    in_another_thread(processor.reset)
    assert in_another_thread(allowed, processor, [SPACE, A]) == START
    assert allowed(processor, [SPACE, A, B]) == {ONE}


def test_generations_may_take_turns_and_change_threads(processor):
    first, second = [SPACE, A, B, ONE], [ONE, ONE, AB, ONE]
    turns = [first[:1], second[:2], first[:2], second[:3], first[:3], second, first]
    steps = [in_another_thread(allowed, processor, ids) for ids in turns]
    assert steps == [START, START, {B}, {ONE}, {ONE}, {EOS}, {EOS}]


def test_memory_is_bounded_and_a_long_generation_outlives_it(monkeypatch):
    monkeypatch.setattr("tokendex.processors.rows._REMEMBERED", 16)
    processor = RegexLogitsProcessor("a{600}1", TOY)
    steps = [allowed(processor, [B] + [A] * count) for count in range(601)]
    assert steps == [{A}] * 600 + [{ONE}]
    size = len(pickle.dumps(processor))
    for number in range(2000):
        allowed(processor, [number, number])
    assert len(pickle.dumps(processor)) < size + 2000


def test_a_step_reads_one_token_however_long_the_output(monkeypatch):
    steps = []
    step = Generation.follow
    monkeypatch.setattr(Generation, "follow", lambda *arguments: steps.append(1) or step(*arguments))
    processor = RegexLogitsProcessor("[ab]*", TOY)
    rows = np.array([[ONE] + [A] * 300, [ONE] + [B] * 300])
    for length in range(1, 302):
        assert allowed(processor, rows[:: (-1) ** length, :length]) == [{EOS, A, B, AB, ABB}] * 2
    assert len(steps) == 2 * 300


def test_each_prompt_of_a_list_keeps_its_rows():
    processor = RegexLogitsProcessor(["a1", None, "ab"], TOY)
    free = set(range(len(TOKENS)))
    assert allowed(processor, [[ONE]] * 6) == [{A}, {A}, free, free, START, START]
    assert allowed(processor, [[ONE, A]] * 6) == [{ONE}, {ONE}, free, free, {B}, {B}]
    assert allowed(JSONLogitsProcessor([None, {"const": 1}], TOY), [[A], [A]]) == [free, {SPACE, ONE}]
    assert allowed(RegexLogitsProcessor([None], TOY), [[A]]) == [free]


def test_old_vllm_passes_only_the_generated_tokens(processor):
    def step(*generated):
        return set(processor(generated, torch.zeros(len(TOKENS))).isfinite().nonzero().flatten().tolist())

    assert [step(), step(), step(A), step(AB), step(), step(A, B)] == [START, START, {B}, {ONE}, START, {ONE}]


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), lambda x: pickle.loads(cloudpickle.dumps(x))],
    ids=["deepcopy", "pickle", "cloudpickle"],
)
def test_a_copy_goes_on_from_the_same_place_by_itself(duplicate, tmp_path):
    original = RegexLogitsProcessor(
        "a*1", TOY, max_new_tokens=4, start_after="<t>", max_thinking_tokens=4, cache=IndexCache(tmp_path)
    )
    allowed(original, [B])
    allowed(original, [B, MARK])
    twin = duplicate(original)
    original.reset()
    assert allowed(twin, [B, MARK, A]) == {ONE}
    assert B in allowed(original, [B, MARK, A])
    assert duplicate(JSONPrefixAllowedTokens({"const": 1}, TOY))(0, [A]) == [ONE, SPACE]


def test_a_processor_goes_on_in_another_process(processor):
    allowed(processor, [SPACE])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(allowed, (processor, [SPACE, AB])) == {ONE}


def test_numpy_arrays_need_neither_torch_nor_transformers():
    program = """
import sys
import numpy as np
from tokendex import Vocabulary
from tokendex.processors import RegexLogitsProcessor, Sampler

processor = RegexLogitsProcessor("a", Vocabulary([b"", b"a", b"b"], [0]), max_new_tokens=2)
records = np.zeros(3, dtype=[("id", np.intc), ("logit", np.single), ("p", np.single)])  # as llama.cpp's
assert processor(np.array([2], dtype=np.intc), records["logit"]).tolist() == [-np.inf, 0, -np.inf]
assert Sampler([processor]).sample(records["logit"], [2, 1]) == 0
assert not {"torch", "transformers", "triton"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_index_comes_through_the_cache(tmp_path):
    cache = IndexCache(tmp_path)
    RegexLogitsProcessor(["a1", "a1"], TOY, cache=cache)
    RegexPrefixAllowedTokens("a1", TOY, cache=cache, max_new_tokens=5)
    cache.get_index("a1", TOY)
    assert (cache.stats.misses, cache.stats.hits) == (1, 2)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: RegexLogitsProcessor("(", TOY), PatternError, ""),
        (lambda: RegexLogitsProcessor(None, TOY), PatternError, ""),
        (lambda: JSONLogitsProcessor({"type": "nothing"}, TOY), SchemaError, "nothing"),
        (lambda: RegexLogitsProcessor("a{50}b", TOY, limits=Limits(max_states=5)), LimitError, "max_states"),
        (lambda: RegexLogitsProcessor([], TOY), ValueError, "list is empty"),
        (lambda: RegexPrefixAllowedTokens(["a", "b"], TOY), ValueError, "takes no list"),
        (lambda: RegexLogitsProcessor("a", TOY, max_new_tokens=0), ValueError, "max_new_tokens must"),
        (lambda: RegexLogitsProcessor("a", TOY, max_new_tokens=2.5), ValueError, "max_new_tokens must"),
        (lambda: RegexLogitsProcessor("a", TOY, start_after=""), ValueError, "start_after must"),
        (lambda: RegexLogitsProcessor("a", TOY, start_after=3), ValueError, "start_after must"),
        (lambda: RegexLogitsProcessor("a", TOY, start_after="\ud800"), ValueError, "cannot spell"),
        (lambda: allowed(RegexLogitsProcessor(["a", "b"], TOY), [[A]] * 3), ValueError, "3 rows are not a"),
        (lambda: allowed(RegexLogitsProcessor(["a", "b"], TOY), [[A]]), ValueError, "multiple"),
        (lambda: RegexLogitsProcessor("a", TOY)([[A]], np.zeros(14)), ValueError, "do not go with"),
        (lambda: RegexLogitsProcessor("a", TOY)("text", np.zeros(14)), ValueError, "token ids"),
        (lambda: RegexLogitsProcessor("a", TOY)(np.zeros(14), np.array([A])), ValueError, "of floats"),
        (lambda: RegexLogitsProcessor("a", TOY, eos_token_ids=9)([A], np.zeros(5)), ValueError, "5 columns"),
        (lambda: RegexLogitsProcessor("1", TOY)([A], np.zeros(5)), ValueError, "needs token 5"),
        (
            lambda: RegexLogitsProcessor("a", TOY)([[A], []], np.zeros((2, 14))),
            ValueError,
            "differ in length",
        ),
        (lambda: RegexPrefixAllowedTokens("a", TOY)(0, [[A]]), ValueError, "one sequence"),
    ],
)
def test_bad_input_is_named(build, error, message):
    with pytest.raises(error, match=message or None) as caught:
        build()
    assert isinstance(caught.value, TokendexError)
