"""What scripts/test-package runs in a fresh environment, after `tokendex warm` in another process."""

import json
import sys
from importlib.metadata import entry_points
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

import tokendex
from tokendex.processors import JSONLogitsProcessor, Sampler

assert tokendex.__file__.startswith(sys.prefix), "tokendex comes from outside this environment"
assert files("tokendex").joinpath("py.typed").is_file()
assert files("tokendex").joinpath("_core.pyi").is_file()
assert find_spec("torch") is None
for group in "vllm.general_plugins", "sglang.srt.plugins":
    assert callable(entry_points(group=group)["tokendex"].load())

tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
index = tokendex.get_index("[0-9]{3}-[0-9]{4}", tokenizer)
assert (tokendex.default_cache().stats.hits, tokendex.default_cache().stats.misses) == (1, 0)
state = index.initial_state
for token in tokenizer.encode("555-0132"):
    state = index.next_state(state, token)
assert index.allowed_tokens(state).tolist() == [tokenizer.eos_token_id]

schema = {"type": "array", "items": {"type": "string", "maxLength": 200}, "minItems": 2}
sampler = Sampler([JSONLogitsProcessor(schema, tokenizer, max_new_tokens=12)], seed=0)
context = [0]
while context[-1] != tokenizer.eos_token_id:
    context.append(sampler.sample(np.zeros(len(tokenizer), np.float32), context))
text = index.vocabulary.decode(context[1:])
assert len(json.loads(text)) >= 2
Path(sys.argv[1]).write_bytes(tokendex.get_json_index(schema, tokenizer).to_bytes())
print(f"NumPy {np.__version__}: a hit, and {text!a}")
