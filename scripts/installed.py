"""The main job, on a wheel in a fresh environment. scripts/test-package and cibuildwheel run it."""

import json
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import entry_points
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

import tokendex
from tokendex.processors import JSONLogitsProcessor, Sampler

TOKENIZER, PHONE = "openai-community/gpt2", "[0-9]{3}-[0-9]{4}"


def check_the_files():
    assert Path(tokendex.__file__).is_relative_to(sys.prefix), "tokendex comes from outside this environment"
    assert files("tokendex").joinpath("py.typed").is_file()
    assert files("tokendex").joinpath("_core.pyi").is_file()
    assert find_spec("torch") is None
    for group in "vllm.general_plugins", "sglang.srt.plugins":
        assert callable(entry_points(group=group)["tokendex"].load())


def hit_what_the_command_warmed(tokenizer, cache, folder):
    command = Path(sysconfig.get_path("scripts"), "tokendex")
    options = ["--tokenizer", TOKENIZER, "--regex", PHONE, "--cache-dir", folder]
    subprocess.run([command, "warm", *options], check=True)
    index = cache.get_index(PHONE, tokenizer)
    assert (cache.stats.hits, cache.stats.misses) == (1, 0)
    state = index.initial_state
    for token in tokenizer.encode("555-0132"):
        state = index.next_state(state, token)
    assert index.allowed_tokens(state).tolist() == [tokenizer.eos_token_id]


def generate_json(tokenizer, cache):
    schema = {"type": "array", "items": {"type": "string", "maxLength": 200}, "minItems": 2}
    sampler = Sampler([JSONLogitsProcessor(schema, tokenizer, max_new_tokens=12, cache=cache)], seed=0)
    context = [0]
    while context[-1] != tokenizer.eos_token_id:
        context.append(sampler.sample(np.zeros(len(tokenizer), np.float32), context))
    text = tokendex.Vocabulary.from_tokenizer(tokenizer).decode(context[1:])
    assert len(json.loads(text)) >= 2
    return text


check_the_files()
tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
with tempfile.TemporaryDirectory() as folder:
    cache = tokendex.IndexCache(folder)
    hit_what_the_command_warmed(tokenizer, cache, folder)
    text = generate_json(tokenizer, cache)
    assert cache.stats.store_faults == 0
print(f"Python {sys.version.split()[0]}, NumPy {np.__version__}: a hit, and {text!a}")
