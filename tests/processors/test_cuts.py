"""A processor warns, and `cuts` says so, when its budget overrode the model, and only then."""

import copy
import functools
import pickle

import numpy as np
import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from tests import families
from tests.processors.models import GPT2, load
from tests.processors.toys import EOS, ONE, SPACE, TOKENS, TOY, A, B
from tokendex import get_structure_index
from tokendex.processors import (
    IndexLogitsProcessor,
    JSONLogitsProcessor,
    RegexLogitsProcessor,
    RegexPrefixAllowedTokens,
    Sampler,
)
from tokendex.structures import tool_calls

ORDER = {
    "type": "object",
    "properties": {"total": {"type": "integer"}, "unit": {"const": "g"}},
    "required": ["total", "unit"],
}


def warnings(caplog):
    return sum(record.name == "tokendex.processors" for record in caplog.records)


def greedy(processor, scores_at, prompt=(SPACE,), eos=EOS):
    ids = list(prompt)
    while ids[-1] != eos:
        ids.append(int(processor.in_place(ids, scores_at(len(ids) - len(prompt))).argmax()))
    return ids


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["[ab]*1?", "(a|bb|1{4})+ ", "a*(1|b{5})"])
def test_a_greedy_answer_is_cut_exactly_when_the_budget_changed_it(pattern, caplog):
    rng, outcomes = np.random.default_rng(0), set()
    free = RegexLogitsProcessor(pattern, TOY)
    processors = [RegexLogitsProcessor(pattern, TOY, max_new_tokens=budget) for budget in (3, 5, 8)]
    for _ in range(60):
        table = rng.normal(size=(200, len(TOKENS)))
        whole = greedy(free, lambda step, table=table: table[step].copy())
        for processor in processors:
            caplog.clear()
            ids = greedy(processor, lambda step, table=table: table[step].copy())
            outcomes.add(is_cut := ids != whole)
            assert warnings(caplog) == is_cut
            for each in processor, pickle.loads(pickle.dumps(processor)):
                assert [bool(cut) for cut in each.cuts(ids, 1) + each.cuts(ids[:-1], 1)] == [is_cut] * 2
    assert outcomes == {False, True}


@pytest.mark.parametrize("calls", [1, 2])
def test_a_call_with_no_room_for_a_second_is_cut_only_if_the_model_wanted_one(calls, caplog):
    tokenizer = families.tokenizer("smollm2")
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    tools = [{"type": "function", "function": {"name": "get_weather", "parameters": parameters}}]
    call = '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Paris"}}\n</tool_call>'
    wanted = [*tokenizer.encode("\n".join([call] * calls)), tokenizer.eos_token_id]
    build = functools.partial(IndexLogitsProcessor, get_structure_index(tool_calls(tools), tokenizer))
    processor = build(max_new_tokens=45)
    ids = greedy(processor, lambda step: 1.0 * (np.arange(len(tokenizer)) == wanted[step]), eos=wanted[-1])
    assert tokenizer.decode(ids[1:-1]).rstrip() == call
    assert processor.cuts(ids, 1)[0].answer == warnings(caplog) == (calls == 2)
    assert build(max_new_tokens=45).cuts(ids, 1)[0].answer  # It saw no scores, so it cannot tell.


@pytest.mark.parametrize(
    ("options", "is_cut"),
    [({"temperature": 0}, False), ({}, True), ({"temperature": 0.1}, False), ({"min_p": 0.5}, False)],
)
def test_a_sample_is_cut_if_it_had_a_real_chance_of_a_forbidden_token(options, is_cut, caplog):
    processor = RegexLogitsProcessor("a+", TOY, max_new_tokens=2)
    sampler, ids, scores = Sampler([processor], **options), [B], np.eye(len(TOKENS))[EOS]
    for _ in range(2):
        ids.append(sampler.sample(scores, ids))
    assert processor.cuts(ids, 1)[0].answer == warnings(caplog) == is_cut


def test_a_row_with_no_eos_is_cut_if_it_could_go_on():
    processor = RegexLogitsProcessor("a*1*|b", TOY)
    rows = [[SPACE, A, ONE], [SPACE, A, EOS], [SPACE, B, SPACE]]
    assert [cut.answer for cut in processor.cuts(rows, 1)] == [True, False, False]


@pytest.fixture(scope="module")
def model():
    """One tiny layer for transformers' loops to run. `generate` below replaces its scores."""
    config = GPT2Config(
        vocab_size=len(TOKENS), n_embd=4, n_layer=1, n_head=1, bos_token_id=EOS, eos_token_id=EOS
    )
    return GPT2LMHeadModel(config).eval()


def generate(model, plugin, prompts, wanted, **options):
    """The model wants `wanted[i]` after `prompts[i]`, and else an EOS. Gives the texts and the cuts."""
    start = len(prompts[0])

    def script(module, arguments, output):
        rows, positions, _ = output.logits.shape
        generated = output.past_key_values.get_seq_length() - start
        output.logits.fill_(-20)
        output.logits[..., EOS] = -10
        for row, back in np.ndindex(rows, min(positions, generated + 1)):
            tokens = [*wanted[row * len(wanted) // rows], *[EOS] * 20]
            output.logits[row, -1 - back, tokens[generated - back]] = 0

    is_processor = isinstance(plugin, RegexLogitsProcessor)
    options |= {"logits_processor": [plugin]} if is_processor else {"prefix_allowed_tokens_fn": plugin}
    ids = torch.tensor(prompts)
    with model.register_forward_hook(script):
        options = {
            "max_new_tokens": 12,
            "pad_token_id": EOS,
            "attention_mask": torch.ones_like(ids),
        } | options
        output = model.generate(ids, **options)
    return [TOY.decode(row) for row in output[:, start:].tolist()], list(
        map(bool, plugin.cuts(output, start))
    )


@pytest.mark.parametrize("kind", [RegexLogitsProcessor, RegexPrefixAllowedTokens])
@pytest.mark.parametrize("options", [{}, {"do_sample": True}, {"num_beams": 3}], ids=str)
def test_in_a_batch_only_the_row_that_was_overridden_is_cut(model, kind, options, caplog):
    torch.manual_seed(0)
    plugin, prompts = kind("a+", TOY, max_new_tokens=4), [[B], [ONE], [SPACE]]
    outputs = generate(model, plugin, prompts, [[A] * 3, [A] * 5, [A]], **options)
    assert outputs == (["aaa", "aaa", "a"], [False, True, False])
    assert warnings(caplog) == 1


def test_sampling_under_generate_counts_a_likely_second_choice(model):
    processor = RegexLogitsProcessor("a+", TOY, max_new_tokens=2)
    assert generate(model, processor, [[B]], [[A]], do_sample=True, temperature=20.0) == (["a"], [True])


def test_a_beam_that_won_because_a_better_one_was_cut_is_cut(model, caplog):
    """The budget forbids nothing on the way to "1". But it forces an unlikely token on the best beam."""
    processor = RegexLogitsProcessor("1|a+b", TOY, max_new_tokens=4)
    options = {"num_beams": 2, "length_penalty": 0.0, "sequence_bias": [[[ONE], 15.0]]}
    assert generate(model, processor, [[SPACE]], [[A, A, A, B]], **options) == (["1"], [True])
    assert warnings(caplog) == 1


@pytest.mark.parametrize("draft", ["prompt lookup", "assistant"])
@pytest.mark.parametrize(("wanted", "text", "is_cut"), [([A, EOS, A, A], "a", False), ([A] * 5, "aaa", True)])
def test_a_rejected_draft_cuts_nothing(model, draft, wanted, text, is_cut, caplog):
    """The drafts run into the budget, and so would the model if it took them."""
    options = {"prompt_lookup_num_tokens": 4}
    if draft == "assistant":
        assistant = copy.deepcopy(model)
        assistant.lm_head.register_forward_hook(lambda *call: call[-1] + 50 * torch.eye(len(TOKENS))[A])
        assistant.generation_config.update(assistant_confidence_threshold=0)
        options = {"assistant_model": assistant}
    processor = RegexLogitsProcessor("a+", TOY, max_new_tokens=4)
    assert generate(model, processor, [[A] * 6], [wanted], **options) == ([text], [is_cut])
    assert warnings(caplog) == is_cut


def test_a_number_that_generate_itself_stops_is_cut(model):
    processor = RegexLogitsProcessor("1+", TOY)
    assert generate(model, processor, [[B]], [[ONE] * 3]) == (["111"], [False])
    assert generate(model, processor, [[B]], [[ONE] * 3], max_new_tokens=2) == (["11"], [True])


@pytest.mark.slow
def test_a_real_model_is_never_changed_in_silence(caplog):
    model, tokenizer = load(GPT2)
    inputs = tokenizer('{"total":48250,"unit":"g"}\n' * 3, return_tensors="pt")
    start, texts = inputs["input_ids"].shape[1], {}
    for budget in None, 10, 11, 12:
        caplog.clear()
        processor = JSONLogitsProcessor(ORDER, tokenizer, max_new_tokens=budget)
        output = model.generate(**inputs, logits_processor=[processor], max_new_tokens=16)
        texts[budget] = tokenizer.decode(output[0, start:-1])
        assert processor.cuts(output, start)[0].answer == warnings(caplog) == (texts[budget] != texts[None])
    assert texts[12] == texts[None] == '{"total":48250,"unit":"g"}' != texts[10]
