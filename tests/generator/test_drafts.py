"""A draft changes no token. The oracle is transformers' own `generate`, or a known distribution."""

import collections
import itertools
import json
import math
import re

import pytest
import torch
import transformers

from tests.generation.masking_cases import DEVICE
from tests.generator import toys
from tests.generator.toys import ADA, EOS, PERSON, chat, encode, passes_of, plain_loop, random_model
from tokendex import Generator, get_grammar_index
from tokendex.generation.generator import decoding
from tokendex.generation.generator.drafting import Record, best_width
from tokendex.generation.masking import device
from tokendex.generation.runtimes import torch_sampling, widening
from tokendex.generation.runtimes.base import Cost
from tokendex.generation.runtimes.transformers import TransformersRuntime
from tokendex.index import Draft
from tokendex.processors import IndexLogitsProcessor, JSONLogitsProcessor

PROMPTS = [chat(text) for text in ("Ada", json.dumps(ADA), "Ada is a nurse. Ada is a nurse.")]
CANNOT_CROP = {"recurrent", "hybrid", "no cache", *["sliding"] * transformers.__version__.startswith("4.")}


@pytest.fixture
def cheap_positions(monkeypatch):
    """As on a GPU, where every draft is worth a try."""
    own = TransformersRuntime.cost.fget
    monkeypatch.setattr(TransformersRuntime, "cost", property(lambda self: own(self) and Cost(0, 0.001)))


@pytest.mark.slow
@pytest.mark.parametrize("architecture", sorted(toys.ARCHITECTURES.keys() - {"longrope"}))
def test_greedy_tokens_are_those_of_generate_alone_and_in_a_batch(architecture, cheap_positions):
    model = random_model(architecture)
    generate = Generator(model, toys.tokenizer())
    processor = JSONLogitsProcessor(PERSON, toys.tokenizer())
    budget = 36
    expected = [plain_loop(model, prompt, processor, max_new_tokens=budget) for prompt in PROMPTS]
    passes = passes_of(model)
    alone = [generate(prompt, PERSON, max_new_tokens=budget) for prompt in PROMPTS]
    assert [answer.token_ids for answer in alone] == expected
    if architecture in CANNOT_CROP:
        assert len(passes) == sum(map(len, expected))
    else:
        assert sum(len(ids) > 1 for (ids,) in passes) > len(PROMPTS)
    assert generate.batch(PROMPTS, PERSON, max_new_tokens=budget) == alone


@pytest.mark.parametrize("architecture", sorted({"llama", "sliding", "t5"} - CANNOT_CROP))
def test_drafts_that_are_right_up_to_any_point_change_nothing(architecture, cheap_positions, monkeypatch):
    model = random_model(architecture)
    generate = Generator(model, toys.tokenizer())
    budgets = itertools.cycle([0, 5, 1, 8, 3, 0, 2])
    expected = {tuple(prompt): plain_loop(model, prompt, max_new_tokens=24) for prompt in PROMPTS}

    def draft_batch(vocabulary, rows, *_):
        for _, context, _ in rows:
            prompt = next(prompt for prompt in expected if tuple(context[: len(prompt)]) == prompt)
            tokens = [*expected[prompt][len(context) - len(prompt) :][: next(budgets)], 7, 7]
            yield Draft(tokens, [0.99] * len(tokens))

    monkeypatch.setattr(decoding, "draft_batch", draft_batch)
    answers = generate.batch(PROMPTS, max_new_tokens=24)
    assert [answer.token_ids for answer in answers] == list(expected.values())
    assert sum(answer.forward_passes for answer in answers) < sum(map(len, expected.values())) * 0.7


def test_a_cache_is_computed_again_where_longrope_changes_its_angles():
    model = random_model("longrope")
    expected = list(PROMPTS[0])
    for _ in range(20):
        expected.append(model(torch.tensor([expected])).logits[0, -1].argmax().item())
    answer = Generator(model, toys.tokenizer())(PROMPTS[0], max_new_tokens=20, drafts=False)
    assert PROMPTS[0] + answer.token_ids == expected


@pytest.mark.parametrize("architecture", ["gpt2", "fixed attention mask"])
def test_a_batch_takes_an_output_for_each_prompt_and_fills_each_context(architecture, cheap_positions):
    generate = Generator(random_model(architecture), toys.tokenizer())
    outputs = [re.compile("(yes no )+maybe{90}"), PERSON, re.compile("(Ada is a nurse){40}")]
    answers = generate.batch(PROMPTS, outputs)
    assert answers == list(map(generate, PROMPTS, outputs))
    assert len(PROMPTS[2] + answers[2].token_ids) == 64


def test_a_grammar_and_free_text_are_drafted_too():
    model = random_model()
    generate = Generator(model, toys.tokenizer())
    index = get_grammar_index('root ::= "Ada is a nurse" [.,] " or a pilot"', generate.vocabulary)
    answer = generate(PROMPTS[2], index)
    assert answer.token_ids == plain_loop(model, PROMPTS[2], IndexLogitsProcessor(index), max_new_tokens=40)
    text = "See http://a.org or https://b.org, note: it is so"
    copied = Generator(toys.scripted(text), toys.tokenizer())(text)
    assert copied.text == text
    assert copied.forward_passes < len(copied.token_ids) * 0.7


def test_the_prompts_own_pass_checks_a_draft_and_gives_no_other_logits():
    model = toys.scripted(json.dumps(ADA))
    passes, widths = passes_of(model), []
    model.lm_head.register_forward_pre_hook(lambda _, args: widths.append(args[0].shape[1]))
    messages = [{"role": "user", "content": "Ada"}, {"role": "assistant", "content": json.dumps(ADA)}]
    prompt = toys.tokenizer().apply_chat_template(
        [*messages, messages[0]], add_generation_prompt=True, return_dict=False
    )
    answer = Generator(model, toys.tokenizer())(prompt, PERSON)
    assert answer.value == ADA
    assert answer.forward_passes == len(passes)
    assert 1 < widths[0] == len(passes[0][0]) - len(prompt) + 1


def test_a_call_takes_the_same_passes_whatever_came_before():
    model = random_model()
    generate, passes = Generator(model, toys.tokenizer()), passes_of(model)
    generate(PROMPTS[1], PERSON, temperature=1, seed=3)
    first = passes.copy()
    generate.batch(PROMPTS, PERSON, temperature=1)
    passes.clear()
    generate(PROMPTS[1], PERSON, temperature=1, seed=3)
    assert passes == first


def test_a_draft_is_as_long_as_its_positions_are_worth():
    chances = [0.8**n for n in range(1, 20)]
    costs = Cost(0, 0.001), Cost(0.5, 0.05), Cost(0.1, 0.3), Cost(0, 0.9)
    widths = [best_width([(1, chances)], cost.of) for cost in costs]
    assert widths == sorted(set(widths), reverse=True)
    assert (widths[0], widths[-1]) == (20, 1)
    assert best_width([(1, chances)] * 8, lambda width: costs[1].of(8 * width)) < widths[1]


def test_drafts_stop_while_they_fail_and_come_back_once_they_would_hold():
    record, draft = Record(), Draft([5, 6, 7], [0.8, 0.7, 0.6])

    def width_after(tokens):
        for _ in range(12):
            record.chances(draft)
            for token in tokens:
                record.judge(token)
        return best_width([(1, record.chances(draft))], Cost(0.5, 0.05).of)

    assert [width_after([]), width_after([9]), width_after([5, 6, 7])] == [4, 1, 4]


SETTINGS = [
    {"temperature": 1.0},
    {"temperature": 0.5},
    {"top_k": 2},
    {"top_p": 0.7},
    {"min_p": 0.4},
    {"temperature": 1.5, "repetition_penalty": 1.8},
    {"temperature": 2.0, "top_k": 3, "top_p": 0.8, "min_p": 0.2, "repetition_penalty": 1.2},
]


def favour_odd_ids(ids, scores):
    return scores + (torch.arange(scores.shape[1]) + ids.shape[1]) % 2


@pytest.mark.slow
@pytest.mark.parametrize("processors", [[], [favour_odd_ids]])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_a_seed_gives_the_sample_of_generate_with_and_without_drafts(settings, processors, cheap_positions):
    model = random_model()
    generate = Generator(model, toys.tokenizer())
    torch.manual_seed(5)
    mask = JSONLogitsProcessor(PERSON, toys.tokenizer())
    expected = plain_loop(model, PROMPTS[1], *processors, mask, do_sample=True, max_new_tokens=24, **settings)
    for drafts in True, False:
        answer = generate(
            PROMPTS[1], PERSON, seed=5, drafts=drafts, processors=processors, max_new_tokens=24, **settings
        )
        assert answer.token_ids == expected


@pytest.mark.parametrize(
    "configured",
    [
        {"do_sample": True},
        {"do_sample": True, "temperature": 3.0, "top_k": 0, "typical_p": 0.6},
        {"do_sample": True, "temperature": 2.0, "epsilon_cutoff": 0.01, "eta_cutoff": 0.1, "min_p": 0.1},
        {"repetition_penalty": 3.0, "no_repeat_ngram_size": 1},
        {"suppress_tokens": list(range(2, 200)), "begin_suppress_tokens": list(range(200, 280))},
        {"bad_words_ids": [[token] for token in range(2, 200)], "sequence_bias": [[[250], 4.0]]},
    ],
    ids=lambda configured: " ".join(configured),
)
def test_sampling_defaults_to_the_models_configuration(configured):
    model = random_model()
    unconfigured = plain_loop(model, PROMPTS[0], max_new_tokens=12)
    model.generation_config.update(**configured)
    torch.manual_seed(1)
    expected = plain_loop(model, PROMPTS[0], max_new_tokens=12)
    generate = Generator(model, toys.tokenizer())
    torch.manual_seed(1)
    assert generate(PROMPTS[0], max_new_tokens=12).token_ids == expected != unconfigured
    if "do_sample" in configured:
        assert generate(PROMPTS[0], max_new_tokens=12, temperature=0).token_ids == unconfigured


def next_chances(logits, seen, temperature=1.0, top_k=3, top_p=1.0, min_p=0.0, repetition_penalty=1.0):
    """Each setting's definition, on positive logits."""
    scaled = {token: logit / repetition_penalty ** (token in seen) for token, logit in logits.items()}
    ranked = sorted(scaled, key=scaled.get, reverse=True)[:top_k]
    weights = [math.exp(scaled[token] / temperature) for token in ranked]
    kept = {
        token: weight
        for place, (token, weight) in enumerate(zip(ranked, weights, strict=True))
        if sum(weights[:place]) < top_p * sum(weights) and weight >= min_p * weights[0]
    }
    return {token: weight / sum(kept.values()) for token, weight in kept.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [*SETTINGS, {"temperature": 1.0, "processors": [favour_odd_ids]}], ids=" ".join
)
def test_samples_have_the_known_distribution_though_every_pass_has_a_draft(settings, monkeypatch):
    (x,), (y,), (z,), (w,) = map(encode, "XYZW")
    after = {w: {x: 2.0, y: 1.4, z: 0.5}, x: {x: 1.0, y: 2.1, z: 1.6}, y: {x: 0.4, y: 1.0, z: 2.0}}
    after[z] = {x: 1.5, y: 1.3, z: 0.2}
    # The likeliest token of all is one that the mask forbids.
    generate = Generator(toys.steered(lambda ids: after.get(ids[-1], {}) | {w: 9.0}), toys.tokenizer())
    monkeypatch.setattr(decoding, "draft_batch", lambda *_: [Draft([x], [1.0])])
    count, pattern = 200, re.compile("[XYZ]{2}")
    answers = [generate([w], pattern, max_new_tokens=2, seed=seed, **settings) for seed in range(count)]
    assert {answer.forward_passes for answer in answers} == {1, 2}

    def chances(*ids):
        logits = {
            token: logit + ("processors" in settings) * ((token + len(ids)) % 2)
            for token, logit in after[ids[-1]].items()
        }
        return next_chances(
            logits, ids, **{name: settings[name] for name in settings.keys() - {"processors"}}
        )

    expected = {(a, b): count * p * q for a, p in chances(w).items() for b, q in chances(w, a).items()}
    found = collections.Counter(tuple(answer.token_ids) for answer in answers)
    assert found.keys() <= expected.keys()
    # With eight degrees of freedom or fewer, chance alone passes 26 once in a thousand times.
    assert sum((found[pair] - due) ** 2 / due for pair, due in expected.items()) < 26


def test_a_processor_sees_each_generated_token_once_and_no_drafted_one(cheap_positions):
    seen = []

    def watch(ids, scores):
        seen.append(ids[0].tolist())
        assert scores.isfinite().all()
        return scores

    answers = Generator(random_model(), toys.tokenizer()).batch(PROMPTS[1::-1], PERSON, processors=[watch])
    pairs = zip(PROMPTS[1::-1], answers, strict=True)
    assert seen == [p + answer.token_ids[:n] for p, answer in pairs for n in range(len(answer.token_ids))]


def test_a_batchs_samples_differ_and_do_not_depend_on_its_size():
    generate = Generator(random_model(), toys.tokenizer())
    settings = {"temperature": 2, "seed": 8, "max_new_tokens": 12}
    state = torch.get_rng_state()
    answers = generate.batch([PROMPTS[0]] * 4, PERSON, **settings)
    assert len({answer.text for answer in answers}) == 4
    assert answers == generate.batch([PROMPTS[0]] * 4, PERSON, batch_size=3, **settings)
    assert answers[0] == generate(PROMPTS[0], PERSON, **settings)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.filterwarnings("error:tokendex cannot run")
@pytest.mark.parametrize("settings", [{}, {"temperature": 1.0, "seed": 2}], ids=["greedy", "sampling"])
def test_masks_on_the_device_give_the_same_tokens(settings, monkeypatch):
    """On a GPU if there is one, else by the same code on the CPU."""
    generate = Generator(random_model().to(DEVICE), toys.tokenizer())
    expected = [answer.token_ids for answer in generate.batch(PROMPTS, PERSON, drafts=False, **settings)]
    monkeypatch.setattr(
        torch_sampling, "masked", lambda scores, masks, **_: device.mask_on_device(scores, masks)
    )
    monkeypatch.setattr(torch.Tensor, "cpu", None)
    answers = generate.batch(PROMPTS, PERSON, **settings)
    assert [answer.token_ids for answer in answers] == expected
    assert all(answer.token_ids[-1] == EOS and answer.value.keys() == ADA.keys() for answer in answers)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_widened_product_is_the_exact_one_rounded(dtype, monkeypatch):
    monkeypatch.setattr(widening, "is_widened", lambda _: True)
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(600, 1000, dtype=dtype), torch.randn(2, 3, 600, dtype=dtype)
    exact = inputs.double() @ layer.weight.double().T + layer.bias.double()
    blocks = []
    own = widening._wide_linear
    monkeypatch.setattr(widening, "_wide_linear", lambda *args: blocks.append(args) or own(*args))
    with widening.widening(random_model().to(dtype), positions=6):
        found = (
            layer(inputs),
            torch.addmm(layer.bias, inputs.flatten(0, 1), torch.nn.Parameter(layer.weight.T)),
        )
    assert len(blocks) == 2
    torch.testing.assert_close(found, (exact.to(dtype), exact.to(dtype).flatten(0, 1)))
