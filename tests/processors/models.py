"""The real models that the tests share, and what their outputs must satisfy."""

import functools
import json
import re

import jsonschema
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

GPT2, SMOLLM2, T5 = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"

PHONE = r"[0-9]{3}-[0-9]{4}"
PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer", "minimum": 0, "maximum": 120}},
    "required": ["name", "age"],
}


@functools.cache
def load(name):
    """The model, and a tokenizer that pads on the side that the model needs."""
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="right" if name == T5 else "left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    kind = AutoModelForSeq2SeqLM if name == T5 else AutoModelForCausalLM
    model = kind.from_pretrained(name, dtype=torch.float32)
    model.generation_config.pad_token_id = tokenizer.pad_token_id
    return model, tokenizer


def generate(name, prompts, processor=None, seed=0, **options):
    """Each output's text. Fails unless every one ended with EOS."""
    model, tokenizer = load(name)
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    if processor is not None:
        options["logits_processor"] = [processor]
    torch.manual_seed(seed)
    sequences = model.generate(**inputs, **{"max_new_tokens": 16, **options})
    return texts(tokenizer, sequences[:, 1 if name == T5 else inputs["input_ids"].shape[1] :])


def texts(tokenizer, outputs):
    rows = outputs.tolist()
    assert all(tokenizer.eos_token_id in row for row in rows), tokenizer.batch_decode(rows)
    ends = [row[: row.index(tokenizer.eos_token_id)] for row in rows]
    return tokenizer.batch_decode(ends, clean_up_tokenization_spaces=False)


def assert_match(pattern, outputs, count):
    assert len(outputs) == count
    assert [text for text in outputs if not re.fullmatch(pattern, text)] == []


def assert_valid(schema, outputs, count):
    assert len(outputs) == count
    for text in outputs:
        jsonschema.validate(json.loads(text), schema)
