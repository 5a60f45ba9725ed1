"""Generation with masks kept on the device: on a GPU if there is one, else by the same code on the CPU."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM

from tests import families
from tests.generation.masking_cases import DEVICE, DTYPES, check
from tests.processors.models import PERSON, assert_match, assert_valid, texts
from tests.processors.toys import AB, EOS, MARK, ONE, TOY, A, B, allowed
from tokendex import get_grammar_index
from tokendex.generation import token_array
from tokendex.generation.masking import device
from tokendex.processors import (
    IndexLogitsProcessor,
    JSONLogitsProcessor,
    RegexLogitsProcessor,
    Sampler,
    plugins,
)

# A kernel that fails would otherwise hide behind plain torch.
pytestmark = pytest.mark.filterwarnings("error:tokendex cannot run")

BUDGET = 14
PROMPTS = ["JSON", "A made-up person, as JSON:"]
MODES = {
    "greedy": {},
    "sampling": {"do_sample": True, "num_return_sequences": 3},
    "beams": {"num_beams": 3, "num_return_sequences": 2},
    "banned": {"do_sample": True, "min_new_tokens": BUDGET, "no_repeat_ngram_size": 1},
    "static cache": {"cache_implementation": "static"},  # on a GPU, `generate` then compiles the model
}


@pytest.fixture(autouse=True)
def tensors_take_the_device_path(monkeypatch):
    on_host = plugins.masked

    def masked(logits, masks, overwrite):
        if torch.is_tensor(logits):
            return device.mask_on_device(logits, masks)
        return on_host(logits, masks, overwrite)

    if DEVICE.type == "cpu":
        monkeypatch.setattr(plugins, "masked", masked)


@pytest.fixture(scope="module")
def tokenizer():
    return families.tokenizer("smollm2")


@pytest.fixture
def processor(tokenizer):
    return JSONLogitsProcessor(PERSON, tokenizer, max_new_tokens=BUDGET)


def random_model(tokenizer, dtype):
    """Its logits are wider than the vocabulary, and not by a whole word of a mask."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(tokenizer) + 45, eos_token_id=tokenizer.eos_token_id, **sizes)
    return LlamaForCausalLM(config).to(DEVICE, dtype).eval()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "dtype"),
    [*((mode, torch.float32) for mode in MODES), ("sampling", torch.float16), ("beams", torch.bfloat16)],
    ids=str,
)
def test_each_step_of_generate_equals_the_hosts(tokenizer, processor, mode, dtype):
    twin = JSONLogitsProcessor(PERSON, tokenizer, max_new_tokens=BUDGET)

    def compared(ids, scores):
        result = processor(ids, scores)
        assert result.device == scores.device
        assert torch.equal(result.cpu(), torch.from_numpy(twin(ids.cpu().numpy(), scores.cpu().numpy())))
        return result

    inputs = tokenizer(PROMPTS, return_tensors="pt", padding=True, padding_side="left").to(DEVICE)
    sequences = random_model(tokenizer, dtype).generate(
        **inputs, logits_processor=[compared], max_new_tokens=BUDGET, **MODES[mode]
    )
    outputs = texts(tokenizer, sequences[:, inputs["input_ids"].shape[1] :])
    assert_valid(PERSON, outputs, len(PROMPTS) * MODES[mode].get("num_return_sequences", 1))


def test_a_grammars_special_tokens_follow_a_thought_on_the_device(tokenizer):
    index = get_grammar_index('start: <|im_start|> /[0-9]/ "<|im_end|>"', tokenizer, "lark")
    reasoning = {"start_after": "</think>", "max_thinking_tokens": 2, "blank_lines": True}
    processor = IndexLogitsProcessor(index, max_new_tokens=10, **reasoning)
    inputs = tokenizer(PROMPTS[:1], return_tensors="pt").to(DEVICE)
    length = inputs["input_ids"].shape[1]
    sequences = random_model(tokenizer, torch.float32).generate(
        **inputs, logits_processor=[processor], max_new_tokens=10, **MODES["beams"]
    )
    assert_match(r"(?s).*</think>\n*<\|im_start\|>[0-9]", texts(tokenizer, sequences[:, length:]), 2)
    assert [cut.thought for cut in processor.cuts(sequences, length)] == [True, True]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_sampler_draws_what_it_draws_on_the_host(tokenizer, processor, dtype):
    sampler = Sampler([processor], top_k=40, repetition_penalty=1.3, seed=0)
    twin, context = copy.deepcopy(sampler), [1]
    for logits in torch.randn(BUDGET, len(tokenizer)).to(dtype):
        token = sampler.sample(logits.to(DEVICE), torch.tensor(context, device=DEVICE))
        assert token == twin.sample(logits.to(torch.promote_types(dtype, torch.float32)).numpy(), context)
        context.append(token)
    assert_valid(PERSON, texts(tokenizer, torch.tensor([context[1:]])), 1)


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32], ids=str)
def test_long_rows_are_hashed_where_they_lie_and_fetched_once(monkeypatch, dtype):
    if DEVICE.type == "cpu":
        monkeypatch.setattr(plugins, "_is_slow_to_fetch", torch.is_tensor)
    fetches, fetch = [], token_array
    monkeypatch.setattr(
        "tokendex.processors.rows.token_array", lambda ids: fetches.append(type(ids)) or fetch(ids)
    )
    processor = RegexLogitsProcessor("ab1", TOY, start_after="<t>")
    rows = np.array([[B] * 20_000 + end for end in ([MARK, A, B], [ONE, MARK, A])])

    def step(ids):
        scores = torch.zeros(2, len(TOY), device=DEVICE)
        result = processor(torch.tensor(ids, dtype=dtype, device=DEVICE), scores)
        return [set(row.isfinite().nonzero().flatten().tolist()) for row in result]

    assert step(rows[:, :-2])[0] == {A, AB}
    assert step(rows[:, :-1]) == [{B}, {A, AB}]
    assert step(rows[[1, 0]]) == [{B}, {ONE}]
    assert fetches == [torch.Tensor]
    # The host finds the same hashes, so a generation goes on as it grows past the threshold.
    assert allowed(processor, np.c_[rows, [ONE, B]]) == [{EOS}, {ONE}]


def test_threads_on_streams_of_their_own():
    module = torch.get_device_module(DEVICE)

    def run(size):
        with module.stream(module.Stream()):
            check(device.mask_on_device, size, 5000, torch.float32, DEVICE)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(4990, 4994)))
