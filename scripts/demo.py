"""One process of scripts/demo: get an index, say where it came from, and perhaps generate under it."""

import os
import re
import sys
import time

from transformers import AutoModelForCausalLM, AutoTokenizer

import tokendex
from tokendex.processors import RegexLogitsProcessor

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PATTERN = r'\{"city": "[A-Za-z ]{1,20}", "country": "[A-Za-z ]{1,20}", "founded": [0-9]{1,4}\}'
QUESTION = "Describe the capital of France."


def generate(tokenizer):
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    chat = [{"role": "user", "content": QUESTION}]
    inputs = tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )

    def answer(**arguments):
        output = model.generate(**inputs, do_sample=False, **arguments)
        return tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    processor = RegexLogitsProcessor(PATTERN, tokenizer, max_new_tokens=48)
    constrained = answer(max_new_tokens=48, logits_processor=[processor])
    print(f"\nquestion:    {QUESTION}\nfree:        {answer(max_new_tokens=16)} ...")
    print(f"pattern:     {PATTERN}\nconstrained: {constrained}")
    if not re.fullmatch(PATTERN, constrained):
        sys.exit("The output does not match.")


def main():
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    start = time.perf_counter()
    index = tokendex.get_index(PATTERN, tokenizer)
    allowed = index.allowed_tokens(index.initial_state)
    elapsed = (time.perf_counter() - start) * 1000
    outcome = "hit, read from disk" if tokendex.default_cache().stats.hits else "miss, compiled"
    print(f"process {os.getpid()}: {outcome}; {elapsed:.0f} ms to the first mask ({len(allowed)} tokens)")
    if "--generate" in sys.argv:
        generate(tokenizer)


if __name__ == "__main__":
    main()
