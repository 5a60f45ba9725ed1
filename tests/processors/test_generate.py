"""Each mode of transformers' `generate` on a real model. These also run on the oldest transformers."""

import copy
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import LogitsProcessorList, TextIteratorStreamer, pipeline

from tests.processors.models import (
    GPT2,
    PERSON,
    PHONE,
    SMOLLM2,
    T5,
    assert_match,
    assert_valid,
    generate,
    load,
    texts,
)
from tokendex.processors import (
    JSONLogitsProcessor,
    JSONPrefixAllowedTokens,
    RegexLogitsProcessor,
    RegexPrefixAllowedTokens,
    callers,
)

PROMPTS = ["Call", "My telephone number, should you need it, is"]
# Options, and the outputs that each prompt gives.
MODES = {
    "greedy": ({}, 1),
    "sampling": ({"do_sample": True, "temperature": 1.5, "top_p": 0.9, "num_return_sequences": 2}, 2),
    "beams": ({"num_beams": 3, "num_return_sequences": 2}, 2),
    "sampled beams": ({"num_beams": 2, "do_sample": True}, 1),
}


@pytest.fixture(scope="module")
def tokenizer():
    return load(GPT2)[1]


@pytest.fixture(scope="module")
def phone(tokenizer):
    """One object for all the tests, as a server would keep it."""
    return RegexLogitsProcessor(PHONE, tokenizer)


@pytest.fixture(scope="module")
def assistant():
    """The first layer of the model: it has the same tokens, and many of its drafts are rejected."""
    model = load(GPT2)[0]
    config = copy.deepcopy(model.config)
    config.n_layer = 1
    draft = type(model).from_pretrained(GPT2, config=config)
    draft.generation_config.update(num_assistant_tokens=3, assistant_confidence_threshold=0)
    return draft


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_left_padded_batch_matches(phone, mode):
    options, each = MODES[mode]
    assert_match(PHONE, generate(GPT2, PROMPTS, phone, **options), 2 * each)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["greedy", "beams"])
def test_masking_in_place_gives_the_same_texts(phone, mode):
    outputs = generate(GPT2, PROMPTS, phone.in_place, **MODES[mode][0])
    assert outputs == generate(GPT2, PROMPTS, phone, **MODES[mode][0])


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["sampling", "beams"])
def test_json_validates(tokenizer, mode):
    options, each = MODES[mode]
    processor = JSONLogitsProcessor(PERSON, tokenizer, max_new_tokens=12)
    assert_valid(PERSON, generate(GPT2, PROMPTS[:1], processor, max_new_tokens=12, **options), each)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["greedy", "beams"])
def test_a_prefix_function_gives_what_the_processor_gives(tokenizer, phone, mode):
    function = RegexPrefixAllowedTokens(PHONE, tokenizer)
    outputs = generate(GPT2, PROMPTS, prefix_allowed_tokens_fn=function, **MODES[mode][0])
    assert outputs == generate(GPT2, PROMPTS, phone, **MODES[mode][0])


def test_a_json_prefix_function_closes_in_time(tokenizer):
    function = JSONPrefixAllowedTokens(PERSON, tokenizer, max_new_tokens=11, whitespace="")
    outputs = generate(GPT2, PROMPTS, prefix_allowed_tokens_fn=function, max_new_tokens=11, do_sample=True)
    assert_valid(PERSON, outputs, 2)
    assert all(text.lstrip().startswith('{"name":"') for text in outputs)


@pytest.mark.slow
@pytest.mark.parametrize("draft", ["assistant", "prompt lookup"])
def test_drafts_change_nothing(tokenizer, assistant, draft):
    pattern = r"( [a-z]+){4,6}\."
    prompts = ["the cat sat on 1 mat, the cat sat on the rug and the cat"]
    options = {"assistant_model": assistant} if draft == "assistant" else {"prompt_lookup_num_tokens": 4}
    processor = RegexLogitsProcessor(pattern, tokenizer, max_new_tokens=8)
    plain = generate(GPT2, prompts, processor)
    assert_match(pattern, plain, 1)
    assert generate(GPT2, prompts, processor, **options) == plain
    assert generate(GPT2, prompts, processor.in_place, **options) == plain
    longer = [prompts[0] + plain[0][:-1]]  # the last call has seen all of this prompt
    assert_match(pattern, generate(GPT2, longer, processor, do_sample=True, **options), 1)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [RegexLogitsProcessor, RegexPrefixAllowedTokens])
def test_an_assistant_with_another_tokenizer_changes_nothing(tokenizer, kind):
    other, other_tokenizer = load(SMOLLM2)  # It has fewer tokens than GPT-2's EOS id.
    plugin = kind(" [a-z]{3}", tokenizer)
    options = {"processor" if kind is RegexLogitsProcessor else "prefix_allowed_tokens_fn": plugin}
    drafts = {"assistant_model": other, "tokenizer": tokenizer, "assistant_tokenizer": other_tokenizer}
    plain = generate(GPT2, PROMPTS[1:], max_new_tokens=4, **options)
    assert generate(GPT2, PROMPTS[1:], max_new_tokens=4, **options, **drafts) == plain


def test_each_call_of_a_custom_loop_is_a_new_generation(tokenizer):
    def greedy(model, input_ids, logits_processor, **options):
        for _ in range(4):
            scores = logits_processor(input_ids, torch.zeros(1, len(tokenizer)))
            input_ids = torch.cat([input_ids, scores.argmax(1, keepdim=True)], dim=1)
        return input_ids

    processor = RegexLogitsProcessor("\t\n\t", tokenizer)
    for prompt in "Call", "Call\t":
        assert generate(GPT2, [prompt], processor, custom_generate=greedy) == ["\t\n\t"]


@pytest.mark.parametrize("mode", ["greedy", "beams"])
def test_an_encoder_decoder_model_with_logits_wider_than_its_vocabulary(mode):
    model, tokenizer = load(T5)
    assert model.config.vocab_size > len(tokenizer)
    processor = RegexLogitsProcessor("positive|negative", tokenizer, leading_space=True)
    prompts = [f"Is this review positive or negative? {text}" for text in ("I love it!", "It is awful junk.")]
    assert generate(T5, prompts, processor, num_beams=MODES[mode][0].get("num_beams", 1)) == [
        "positive",
        "negative",
    ]


@pytest.mark.parametrize("kind", [RegexLogitsProcessor, RegexPrefixAllowedTokens])
def test_the_match_begins_after_a_forced_bos(kind):
    model, tokenizer = load(T5)
    plugin, bos = kind(" (yes|no)", tokenizer), tokenizer.convert_tokens_to_ids("<extra_id_0>")
    options = (
        {"logits_processor": [plugin]}
        if kind is RegexLogitsProcessor
        else {"prefix_allowed_tokens_fn": plugin}
    )
    inputs = tokenizer("Is water wet?", return_tensors="pt")
    output = model.generate(**inputs, forced_bos_token_id=bos, max_new_tokens=8, **options)
    given = model.generate(**inputs, decoder_input_ids=output[:, :2], max_new_tokens=7, **options)
    assert output[0, 1] == bos and torch.equal(output, given)
    assert not any(plugin.cuts(output, 2))


def test_streaming_from_another_thread(tokenizer, phone):
    streamer = TextIteratorStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True, timeout=60)
    with ThreadPoolExecutor(1) as pool:
        outputs = pool.submit(generate, GPT2, PROMPTS[:1], phone, streamer=streamer)
        streamed = "".join(streamer)
    assert_match(PHONE, [streamed], 1)
    assert outputs.result() == [streamed]


def test_a_pipeline_runs_one_batch_after_another(tokenizer, phone):
    writer = pipeline("text-generation", model=load(GPT2)[0], tokenizer=tokenizer, device="cpu")
    prompts = [*PROMPTS, "Call 5"]
    results = writer(
        prompts, logits_processor=[phone], max_new_tokens=9, batch_size=2, return_full_text=False
    )
    assert_match(PHONE, [result[0]["generated_text"] for result in results], 3)


def test_scores_and_logits_keep_their_meaning(tokenizer, phone):
    model = load(GPT2)[0]
    inputs = tokenizer(PROMPTS[:1], return_tensors="pt")
    options = {"return_dict_in_generate": True, "output_scores": True, "output_logits": True}
    result = model.generate(**inputs, logits_processor=[phone], max_new_tokens=9, **options)
    scores, logits = torch.stack(result.scores), torch.stack(result.logits)
    kept = scores.isfinite()
    assert logits.isfinite().all()
    assert not kept.all(dim=-1).any()
    assert torch.equal(scores[kept], logits[kept])
    chosen = model.compute_transition_scores(result.sequences, result.scores)
    assert torch.equal(chosen, model.compute_transition_scores(result.sequences, result.logits))

    beams = model.generate(**inputs, logits_processor=[phone], max_new_tokens=9, num_beams=2, **options)
    steps = model.compute_transition_scores(beams.sequences, beams.scores, beams.beam_indices)
    torch.testing.assert_close(steps.sum(dim=1) / (steps < 0).sum(dim=1), beams.sequences_scores)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [RegexLogitsProcessor, RegexPrefixAllowedTokens])
def test_any_prompt_starts_a_new_generation(tokenizer, kind):
    """Each prompt here could be a step of the generation before it, going by its tokens."""
    model = load(GPT2)[0]
    plugin = kind("[0-9]{2}-[0-9]", tokenizer)
    is_processor = kind is RegexLogitsProcessor
    options = {"logits_processor": [plugin]} if is_processor else {"prefix_allowed_tokens_fn": plugin}

    def answer(prompt):
        ids = torch.tensor([prompt])
        output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=6, **options)
        assert_match("[0-9]{2}-[0-9]", texts(tokenizer, output[:, len(prompt) :]), 1)
        return output[0].tolist()

    prompt = tokenizer.encode("Code")
    whole = answer(prompt)
    again = answer(whole)
    answer(again[:-1] + tokenizer.encode("\n"))
    assert answer(prompt) == whole
    answer(whole[:-2])
    answer(prompt + tokenizer.encode("7"))


def test_a_generation_that_failed_does_not_reach_into_the_next(tokenizer, phone):
    def fail_at_the_second_step(ids, scores):
        if ids.shape[1] == 2:
            raise RuntimeError(ids[0].tolist())
        return scores

    with pytest.raises(RuntimeError) as failure:  # its traceback keeps the call's variables alive
        generate(GPT2, ["Call"], logits_processor=[phone, fail_at_the_second_step])
    assert_match(PHONE, generate(GPT2, [tokenizer.decode(failure.value.args[0])], phone), 1)


def test_a_list_made_anew_at_each_step_is_not_a_new_generation(phone):
    assert_match(PHONE, generate(GPT2, PROMPTS[:1], lambda *step: LogitsProcessorList([phone])(*step)), 1)


def test_a_generation_inside_another_is_its_own(tokenizer):
    processor, inner = RegexLogitsProcessor("\t\n\t", tokenizer), []

    def look_ahead(ids, scores):
        if ids.shape[1] == 2:
            inner.extend(generate(GPT2, tokenizer.batch_decode(ids), processor))
        return scores

    assert generate(GPT2, ["Call"], logits_processor=[processor, look_ahead]) == inner == ["\t\n\t"]


def test_an_earlier_calls_list_may_live_on_and_go_at_any_time(tokenizer, monkeypatch):
    model, processor, lists = load(GPT2)[0], RegexLogitsProcessor("\t\n\t", tokenizer), []
    make = model._get_logits_processor
    monkeypatch.setattr(
        model, "_get_logits_processor", lambda **options: lists.append(make(**options)) or lists[-1]
    )

    def collect(ids, scores):
        del lists[:-1]
        return scores

    known = set(callers._calls)
    for prompt, others in ("Call", []), ("Call\t", []), ("Other", [collect]):
        assert generate(GPT2, [prompt], logits_processor=[processor, *others]) == ["\t\n\t"]
    lists.clear()
    assert set(callers._calls) <= known


def test_a_copy_made_during_a_generation_takes_it_over(tokenizer):
    copies = [RegexLogitsProcessor("\t\n\t", tokenizer)]

    def hand_over(ids, scores):
        copies.append(pickle.loads(pickle.dumps(copies.pop())))
        return copies[0](ids, scores)

    assert generate(GPT2, ["Call"], hand_over) == ["\t\n\t"]


def test_an_assistant_drafts_from_where_the_main_model_is(tokenizer, assistant):
    processor, allowed = RegexLogitsProcessor("(\t\v){5}", tokenizer), []

    def watch(ids, scores):
        allowed.append((ids.shape[1], scores.isfinite().nonzero()[:, 1].tolist()))
        return scores

    generate(GPT2, ["Call"], logits_processor=[processor, watch], assistant_model=assistant)
    tokens = [*tokenizer.encode("\t\v" * 5), *[tokenizer.eos_token_id] * 2]
    assert len(allowed) > 16
    assert allowed == [(length, [tokens[length - 1]]) for length, _ in allowed]


def test_a_list_in_a_loop_of_ones_own_is_not_taken_for_generate(tokenizer):
    processor = RegexLogitsProcessor("\t\n\t", tokenizer)
    ids, scores = torch.tensor([[7]]), torch.zeros(1, len(tokenizer))
    for _ in range(4):
        ids = torch.cat([ids, LogitsProcessorList([processor])(ids, scores).argmax(1, keepdim=True)], dim=1)
    assert texts(tokenizer, ids[:, 1:]) == ["\t\n\t"]


def test_threads_share_one_processor(tokenizer, phone):
    model = load(GPT2)[0]
    prompts = [tokenizer(text, return_tensors="pt") for text in ("Call", "Call", "Call555", "Call555-")]

    def answer(inputs):
        output = model.generate(**inputs, logits_processor=[phone], max_new_tokens=9, do_sample=True)
        return texts(tokenizer, output[:, inputs["input_ids"].shape[1] :])[0]

    with ThreadPoolExecutor(4) as pool:
        assert_match(PHONE, list(pool.map(answer, prompts)), 4)


@pytest.mark.parametrize("mode", ["sampling", "beams"])
def test_each_prompt_has_its_own_pattern(tokenizer, mode):
    model = load(GPT2)[0]
    processor = RegexLogitsProcessor(["[0-9]{2}", None, " (yes|no)"], tokenizer)
    inputs = tokenizer(["The answer is"] * 3, return_tensors="pt")
    torch.manual_seed(0)
    outputs = model.generate(**inputs, logits_processor=[processor], max_new_tokens=5, **MODES[mode][0])[
        :, 3:
    ]
    assert_match("[0-9]{2}", texts(tokenizer, outputs[:2]), 2)
    assert_match(" (yes|no)", texts(tokenizer, outputs[4:]), 2)
    for text in tokenizer.batch_decode(outputs[2:4], skip_special_tokens=True):
        assert not re.fullmatch("[0-9]{2}| (yes|no)|", text)


@pytest.mark.parametrize(
    "ban",
    [
        {"min_new_tokens": 10},
        {"no_repeat_ngram_size": 1},
        {"min_new_tokens": 10, "remove_invalid_values": True, "temperature": 0.5},
        {"min_new_tokens": 10, "num_beams": 2},
    ],
    ids=str,
)
def test_the_constraint_wins_when_all_that_it_allows_is_banned(tokenizer, ban):
    processor = RegexLogitsProcessor("(\t){3}", tokenizer)
    assert generate(GPT2, PROMPTS[:1], processor, do_sample=True, **ban) == ["\t\t\t"]
