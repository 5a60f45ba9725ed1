"""Time a restart: in a fresh process, from a loaded transformers tokenizer to the first mask.

tokendex starts with a warm disk cache. The peers store nothing, so they set up their vocabulary and
compile. Importing the engine and loading the tokenizer are not timed. Exits with 0 if tokendex is at
least five times as fast as each peer on each tokenizer.

    pip install llguidance xgrammar mistral-common
    python benchmarks/restart.py
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np

PATTERN = r'\{"name": "[a-zA-Z ]{1,40}", "age": [0-9]{1,3}\}'
TARGET = 5


def start_tokendex(cache_directory):
    from tokendex import IndexCache

    def first_mask(tokenizer, mask):
        index = IndexCache(cache_directory).get_index(PATTERN, tokenizer)
        index.fill_bitmask(index.initial_state, mask[0])

    return first_mask


def start_llguidance(_):
    from llguidance import LLMatcher, hf
    from llguidance.numpy import fill_next_token_bitmask

    def first_mask(tokenizer, mask):
        matcher = LLMatcher(hf.from_tokenizer(tokenizer), LLMatcher.grammar_from_regex(PATTERN))
        fill_next_token_bitmask(matcher, mask)

    return first_mask


def start_xgrammar(_):
    import torch
    import xgrammar

    def first_mask(tokenizer, mask):
        compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tokenizer))
        matcher = xgrammar.GrammarMatcher(compiler.compile_regex(PATTERN))
        matcher.fill_next_token_bitmask(torch.from_numpy(mask))

    return first_mask


ENGINES = {"tokendex": start_tokendex, "llguidance": start_llguidance, "XGrammar": start_xgrammar}


def restart(engine, name, cache_directory):
    """The seconds to the first mask. Call it once in a process."""
    from transformers import AutoTokenizer

    first_mask = ENGINES[engine](cache_directory)
    tokenizer = AutoTokenizer.from_pretrained(name)
    mask = np.zeros((1, -(-len(tokenizer) // 32)), dtype=np.int32)
    start = time.perf_counter()
    first_mask(tokenizer, mask)
    seconds = time.perf_counter() - start
    allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))
    texts = [tokenizer.decode([token]) for token in allowed.tolist()]
    if not texts or not all('{"name": "'.startswith(text) for text in texts):
        raise SystemExit(f"{engine} gave a wrong first mask: {texts[:10]}")
    return seconds


def in_fresh_process(*arguments):
    output = subprocess.check_output([sys.executable, __file__, "--child", *arguments], text=True)
    return float(output.split()[-1])


def save_tekken(folder):
    """Mistral's 131,072 tokens, as a transformers tokenizer that every engine takes."""
    from transformers.integrations.mistral import convert_tekken_tokenizer

    convert_tekken_tokenizer(str(files("mistral_common") / "data" / "tekken_240911.json")).save_pretrained(
        folder
    )
    return str(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--tokenizer", action="append", help="a hub name or a folder; default: GPT-2 and Tekken"
    )
    parser.add_argument("--repeats", type=int, default=3, help="processes for each median (default: 3)")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(restart(*options.child))
        return 0
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        cache_directory = str(Path(scratch, "cache"))
        for name in options.tokenizer or ["openai-community/gpt2", save_tekken(Path(scratch, "tekken"))]:
            in_fresh_process("tokendex", name, cache_directory)
            # The engines take turns, so that a busy moment does not fall on one of them alone.
            rounds = [
                [in_fresh_process(engine, name, cache_directory) for engine in ENGINES]
                for _ in range(options.repeats)
            ]
            medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
            print(Path(name).name)
            for engine, seconds in zip(ENGINES, medians, strict=True):
                print(f"  {engine:<12}{seconds * 1e3:8.0f} ms{seconds / medians[0]:8.1f}x", flush=True)
            ratios += [seconds / medians[0] for seconds in medians[1:]]
    print(f"The smallest lead is {min(ratios):.1f}x; the target is {TARGET}x.")
    return int(min(ratios) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
