"""One process of scripts/demo: get an index, say where it came from, and perhaps generate under it."""

import json
import os
import sys
import time

from transformers import AutoModelForCausalLM, AutoTokenizer

import tokendex
from tokendex.processors import JSONLogitsProcessor

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAME = {"type": "string", "pattern": "^[A-Z][A-Za-z ]*$", "maxLength": 5000}
SCHEMA = {
    "type": "object",
    "properties": {
        "name": NAME,
        "age": {"type": "integer", "minimum": 0, "maximum": 150},
        "city": NAME,
        "job": {"enum": ["teacher", "nurse", "pilot"]},
    },
    "required": ["name", "age", "job"],
}
QUESTION = "Ada, 36, is a nurse in Berlin. Give her name, age, job and city as JSON."


def generate(tokenizer):
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    chat = [{"role": "user", "content": QUESTION}]
    inputs = tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )

    def answer(**arguments):
        output = model.generate(**inputs, do_sample=False, **arguments)
        return tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    processor = JSONLogitsProcessor(SCHEMA, tokenizer, eos_token_ids=model.generation_config.eos_token_id)
    constrained = answer(max_new_tokens=200, logits_processor=[processor])
    print(f"\nquestion:    {QUESTION}\nfree:        {answer(max_new_tokens=16)} ...")
    print(f"schema:      {json.dumps(SCHEMA)}\nconstrained: {constrained}")
    if not json.loads(constrained).keys() >= set(SCHEMA["required"]):
        sys.exit("The output does not match.")


def main():
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    start = time.perf_counter()
    index = tokendex.get_json_index(SCHEMA, tokenizer)
    allowed = index.allowed_tokens(index.initial_state)
    elapsed = (time.perf_counter() - start) * 1000
    outcome = "hit, read from disk" if tokendex.default_cache().stats.hits else "miss, compiled"
    print(f"process {os.getpid()}: {outcome}; {elapsed:.0f} ms to the first mask ({len(allowed)} tokens)")
    if "--generate" in sys.argv:
        generate(tokenizer)


if __name__ == "__main__":
    main()
