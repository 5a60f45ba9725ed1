"""One process of scripts/demo: get an index, say where it came from, and perhaps generate under it."""

import json
import os
import sys
import time

from transformers import AutoTokenizer

import tokendex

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


def marked(steps, vocabulary):
    """The text, with «» around drafted tokens. Those are all that a pass added, but for its last."""
    text, before = "", 0
    for answer in steps:
        *drafted, last = answer.token_ids[before:]
        text += f"«{vocabulary.decode(drafted)}»" * bool(drafted) + vocabulary.decode([last])
        before = len(answer.token_ids)
    return text


def generate(tokenizer):
    generator = tokendex.Generator(MODEL, tokenizer, dtype="float32")
    generator(QUESTION, SCHEMA, max_new_tokens=1)  # A model's first pass is slower than the rest.
    print(f"\nquestion: {QUESTION}\nschema:   {json.dumps(SCHEMA)}")
    values = []
    for title, drafts in ("Without drafts", False), ("With drafts, which are «marked»", True):
        start = time.perf_counter()
        steps = list(generator.stream(QUESTION, SCHEMA, temperature=0, drafts=drafts))
        seconds, answer = time.perf_counter() - start, steps[-1]
        print(f"\n{title}: {len(answer.token_ids)} tokens, {answer.forward_passes} passes, {seconds:.1f} s")
        print(marked(steps, generator.vocabulary))
        values.append(answer.value)
    if values[0] != values[1]:
        sys.exit("The two answers differ.")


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
