import copy
import pickle
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from tests.processors.toys import EOS, ONE, SPACE, TOKENS, TOY
from tokendex import TokendexError
from tokendex.processors import RegexLogitsProcessor, Sampler

LOGITS = np.log([0.1, 0.4, 0.05, 0.3, 0.15]).astype(np.float32)
both_kinds = pytest.mark.parametrize("kind", [np.array, torch.tensor], ids=["numpy", "torch"])


def shares(sampler, logits=LOGITS, draws=3000):
    counts = Counter(sampler.sample(logits, []) for _ in range(draws))
    return np.array([counts[token] for token in range(len(logits))]) / draws


@both_kinds
def test_penalties_come_first_and_then_each_processor_in_turn(kind):
    seen = []

    class Doubler:
        def apply(self, logits, context):
            seen.append((logits.tolist(), context))
            logits *= 2
            return logits

    def negate(logits, context):
        seen.append((logits.tolist(), type(logits)))
        return -logits

    penalties = {"repetition_penalty": 2, "frequency_penalty": 0.5, "presence_penalty": 0.25}
    sampler = Sampler([Doubler(), negate], temperature=0.01, top_k=1, **penalties)
    logits, context = kind([4.0, -1.0, 3.0, 0.0]), [0, 0, 1, -200, 4]
    token = sampler.sample(logits, context)
    assert (token, type(token)) == (1, int)
    assert seen == [([0.75, -2.75, 3, 0], context), ([1.5, -5.5, 6, 0], type(logits))]
    assert logits.tolist() == [4, -1, 3, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [0.1, 0.4, 0.05, 0.3, 0.15]),
        ({"temperature": 0.5}, [0.01, 0.16, 0.0025, 0.09, 0.0225]),
        ({"temperature": 0}, [0, 1, 0, 0, 0]),
        ({"temperature": 1e-320}, [0, 1, 0, 0, 0]),
        ({"top_k": 2}, [0, 4, 0, 3, 0]),
        ({"top_k": 99}, [0.1, 0.4, 0.05, 0.3, 0.15]),
        ({"top_p": 0.75}, [0, 0.4, 0, 0.3, 0.15]),
        ({"top_p": 0}, [0, 1, 0, 0, 0]),
        ({"min_p": 0.3}, [0, 0.4, 0, 0.3, 0.15]),
        ({"min_p": 1}, [0, 1, 0, 0, 0]),
        # The temperature comes before the filters, and all three read the same softmax.
        ({"temperature": 0.5, "top_p": 0.75}, [0, 16, 0, 9, 0]),
        ({"temperature": 0.5, "min_p": 0.3}, [0, 16, 0, 9, 0]),
        ({"top_k": 2, "top_p": 0.5}, [0, 4, 0, 3, 0]),
        ({"top_p": 0.5, "min_p": 0.5}, [0, 4, 0, 3, 0]),
    ],
    ids=str,
)
def test_the_distribution(options, weights):
    drawn, expected = shares(Sampler(seed=0, **options)), np.array(weights) / sum(weights)
    np.testing.assert_allclose(drawn, expected, atol=0.03)
    assert np.array_equal(drawn > 0, expected > 0)


def test_top_k_keeps_exactly_k_of_equal_scores():
    assert np.flatnonzero(shares(Sampler(top_k=2, seed=0), np.zeros(5), draws=100)).tolist() == [0, 1]


def test_the_constraint_comes_before_top_k():
    logits = np.arange(len(TOKENS), dtype=np.float32)
    assert Sampler([RegexLogitsProcessor("1", TOY)], top_k=1).sample(logits, [SPACE]) == ONE


def test_a_seed_gives_the_same_tokens_for_numpy_torch_and_copies():
    sampler = Sampler(seed=7, frequency_penalty=1)
    twins = copy.deepcopy(sampler), pickle.loads(pickle.dumps(sampler)), Sampler(seed=7, frequency_penalty=1)
    logits = [1.0, 0.5, 0.0, 2.0]
    kinds = torch.tensor(logits, requires_grad=True), torch.tensor(logits).bfloat16(), np.float16(logits)
    tokens = [sampler.sample(np.array(logits), [3]) for _ in range(50)]
    assert len(set(tokens)) == 4
    for twin, kind in zip(twins, kinds, strict=True):
        assert [twin.sample(kind, torch.tensor([3])) for _ in range(50)] == tokens


@pytest.mark.slow
@both_kinds
def test_many_generations_in_parallel_threads(kind):
    pattern = "(ab|b){3,9}1a?"
    sampler = Sampler([RegexLogitsProcessor(pattern, TOY, max_new_tokens=9)], top_p=0.95, presence_penalty=1)

    def run(number):
        rng, context = np.random.default_rng(number), [SPACE] * (number % 5 + 1)
        while context[-1] != EOS:
            context.append(sampler.sample(kind(rng.normal(size=len(TOKENS))), context))
        return TOY.decode(context).lstrip()

    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(run, range(300)))
    assert [text for text in outputs if not re.fullmatch(pattern, text)] == []
    assert len(set(outputs)) > 30


def test_after_an_eos_a_prompt_that_looks_like_a_step_is_new():
    sampler = Sampler([RegexLogitsProcessor("[ab]{2}1", TOY)], seed=0)

    def answer(prompt):
        context = [*prompt]
        while len(context) == len(prompt) or context[-1] != EOS:
            context.append(sampler.sample(np.zeros(len(TOKENS)), context))
        assert re.fullmatch("[ab]{2}1", TOY.decode(context[len(prompt) :]))
        return context

    for more in [], *([token] for token in range(len(TOKENS))):
        for length in range(1, 6):
            answer(answer([SPACE])[:length] + more)


def test_generations_of_one_prompt_that_take_turns_outlive_each_others_eos():
    sampler, rng = Sampler([RegexLogitsProcessor("a{1,4}1", TOY)], seed=0), np.random.default_rng(0)
    contexts = [[SPACE] for _ in range(40)]
    while running := [context for context in contexts if context[-1] != EOS]:
        context = running[rng.integers(len(running))]
        context.append(sampler.sample(np.zeros(len(TOKENS)), context))
    assert {TOY.decode(context[1:]) for context in contexts} == {"a1", "aa1", "aaa1", "aaaa1"}


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: Sampler(temperature=-1), "temperature must be a finite number, 0 or more"),
        (lambda: Sampler(temperature=float("nan")), "temperature"),
        (lambda: Sampler(top_k=-1), "top_k"),
        (lambda: Sampler(top_p=1.5), "top_p must be a finite number from 0 to 1"),
        (lambda: Sampler(min_p="0.1"), "min_p"),
        (lambda: Sampler(repetition_penalty=0), "repetition_penalty"),
        (lambda: Sampler(seed=1.5), "seed"),
        (lambda: Sampler([3]), "not a processor"),
        (lambda: Sampler(print), r"pass \[processor\]"),
        (lambda: Sampler().sample(np.zeros((2, 3)), []), r"pass logits\[row, -1\]"),
        (lambda: Sampler().sample([0.0], []), "NumPy array or a torch tensor"),
        (lambda: Sampler().sample(np.full(3, -np.inf), []), "Every token is forbidden"),
        (lambda: Sampler().sample(np.array([1, np.nan]), []), "NaN"),
        (lambda: Sampler([lambda logits, context: None]).sample(LOGITS, []), "must return logits"),
    ],
)
def test_bad_input_is_named(act, message):
    with pytest.raises(TokendexError, match=message):
        act()
