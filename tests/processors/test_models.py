"""Chat, several EOS ids, half precision, tight budgets and `start_after`, on real models."""

import copy
import re

import pydantic
import pytest
import torch
from transformers import pipeline

from tests.processors.models import (
    GPT2,
    PHONE,
    SMOLLM2,
    T5,
    assert_match,
    assert_valid,
    generate,
    load,
    texts,
)
from tokendex.processors import JSONLogitsProcessor, RegexLogitsProcessor, Sampler


class City(pydantic.BaseModel):
    city: str


@pytest.mark.slow
def test_a_chat_whose_next_prompt_holds_the_last_answer():
    model, tokenizer = load(SMOLLM2)
    eos = model.generation_config.eos_token_id
    processor = JSONLogitsProcessor(City, tokenizer, eos_token_ids=eos, max_new_tokens=10)
    chat = pipeline("text-generation", model=model, tokenizer=tokenizer, device="cpu")
    messages = []
    for country in "France", "Italy":
        messages.append({"role": "user", "content": f"Give the capital of {country} as JSON."})
        result = chat(messages, logits_processor=[processor], max_new_tokens=10, do_sample=False)
        messages = result[0]["generated_text"]
    assert [City.model_validate_json(turn["content"]).city for turn in messages[1::2]] == ["Paris", "Rome"]


def test_any_of_several_eos_ids_ends_the_text():
    model, tokenizer = load(SMOLLM2)
    eos = tokenizer.convert_tokens_to_ids(["<|endoftext|>", "<|im_end|>"])
    processor = RegexLogitsProcessor(" yes", tokenizer, eos_token_ids=eos)
    inputs = tokenizer("Say", return_tensors="pt")
    for banned, ending in eos, eos[::-1]:
        options = {"eos_token_id": eos, "suppress_tokens": [banned], "max_new_tokens": 6}
        output = model.generate(**inputs, logits_processor=[processor], **options)[0, 1:].tolist()
        assert (tokenizer.decode(output[:-1]), output[-1]) == (" yes", ending)


@pytest.mark.slow
def test_a_model_in_half_precision():
    model, tokenizer = load(T5)
    half = copy.deepcopy(model).to(torch.bfloat16)
    processor = RegexLogitsProcessor(PHONE, tokenizer, leading_space=True)
    inputs = tokenizer("What is your number?", return_tensors="pt")
    output = half.generate(**inputs, logits_processor=[processor], max_new_tokens=10, do_sample=True)
    assert_match(PHONE, texts(tokenizer, output[:, 1:]), 1)


def test_a_prompt_of_embeddings_has_no_tokens():
    model, tokenizer = load(GPT2)
    embeddings = model.get_input_embeddings()(torch.tensor([tokenizer.encode("Call")]))
    processor = RegexLogitsProcessor(PHONE, tokenizer)
    output = model.generate(inputs_embeds=embeddings, logits_processor=[processor], max_new_tokens=9)
    assert_match(PHONE, texts(tokenizer, output), 1)


OPEN_ENDED = [
    {"type": "object", "properties": {"story": {"type": "string", "minLength": 5}}, "required": ["story"]},
    {"type": "array", "items": {"type": "array", "items": {"type": "number"}, "minItems": 1}, "minItems": 2},
    {
        "type": "object",
        "properties": {"tags": {"type": "array", "items": {"type": "string"}}, "ok": {"type": "boolean"}},
        "required": ["tags", "ok"],
    },
    {"type": "object", "additionalProperties": {"type": "string"}, "minProperties": 1},
]


@pytest.mark.slow
@pytest.mark.parametrize(("schema", "budget"), list(zip(OPEN_ENDED, [7, 8, 11, 8], strict=True)))
def test_fifty_samples_on_a_tight_budget_all_validate(schema, budget):
    processor = JSONLogitsProcessor(schema, load(GPT2)[1], max_new_tokens=budget)
    options = {"do_sample": True, "temperature": 1.3, "num_return_sequences": 50, "max_new_tokens": budget}
    outputs = generate(GPT2, ["JSON"], processor, **options)
    assert_valid(schema, outputs, 50)
    assert len(set(outputs)) > 10


@pytest.mark.slow
@pytest.mark.parametrize(("name", "marker"), [(GPT2, "</think>"), (SMOLLM2, "<|im_start|>")])
def test_the_marker_is_forced_in_time_for_the_match(name, marker):
    processor = RegexLogitsProcessor("[0-9]{2}", load(name)[1], start_after=marker, max_new_tokens=9)
    prompts = ["Let me think about", f"Done.{marker}\n\n"]
    thought, direct = generate(name, prompts, processor, max_new_tokens=9)
    assert re.fullmatch(rf"(?s) \w.+{re.escape(marker)}[0-9]{{2}}", thought)
    assert re.fullmatch("[0-9]{2}", direct)


def test_the_text_before_the_marker_is_the_models_own():
    model, tokenizer = load(GPT2)
    inputs = tokenizer("One, two, three", return_tensors="pt")
    free = tokenizer.decode(model.generate(**inputs, max_new_tokens=3)[0, 5:])
    assert free == ", four,"
    processor = RegexLogitsProcessor("[0-9]", tokenizer, start_after="four,")
    assert_match(", four,[0-9]", generate(GPT2, ["One, two, three"], processor), 1)


def test_a_loop_of_ones_own_gives_what_generate_gives():
    model, tokenizer = load(GPT2)
    processor = RegexLogitsProcessor(PHONE, tokenizer)
    sampler = Sampler([processor], temperature=0, repetition_penalty=1.3)
    context = tokenizer.encode("Call")
    while context[-1] != tokenizer.eos_token_id:
        context.append(sampler.sample(model(torch.tensor([context])).logits[0, -1], context))
    assert [tokenizer.decode(context[1:-1])] == generate(GPT2, ["Call"], processor, repetition_penalty=1.3)
