"""A server's step with our back end, and with its own XGrammar one: fill each mask, then accept each token.

Both are called through the server's interface, so run it where that server can be imported. It takes the name
of the server, and a file of JSON lines in MaskBench's form. Each row of the batch walks one text after
another, and ours have a budget. It measures a server that has met its schemas: each text has been walked once
before, and compiling is not timed. Times are CPU times.
Exits with 1 if a ratio is under its target.
"""

import argparse
import contextlib
import itertools
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch
from inputs import read_lines
from transformers import AutoTokenizer

from tokendex.servers.settings import read_settings

TARGET = 3
BATCHES = 1, 64, 256
MAX_TOKENS = 4096


def vllm_backends(tokenizer):
    from vllm.v1.structured_output.backend_types import StructuredOutputOptions
    from vllm.v1.structured_output.backend_xgrammar import XgrammarBackend

    from tokendex.servers.vllm.backend import Backend

    config = SimpleNamespace(
        structured_outputs_config=SimpleNamespace(disable_any_whitespace=False),
        model_config=SimpleNamespace(hf_config=SimpleNamespace(model_type="")),
        speculative_config=None,
    )
    ours = Backend(config, tokenizer, len(tokenizer), read_settings())
    theirs = XgrammarBackend(config, tokenizer, len(tokenizer))

    def our_grammar(schema):
        grammar = ours.compile_grammar(StructuredOutputOptions.JSON, schema)
        grammar.begin(MAX_TOKENS)
        return grammar

    def step(grammars, tokens, bitmask):
        for row, grammar in enumerate(grammars):
            grammar.fill_bitmask(bitmask, row)
        for grammar, token in zip(grammars, tokens, strict=True):
            if not grammar.accept_tokens("", [token]):
                raise ValueError(token)

    return our_grammar, lambda schema: theirs.compile_grammar(StructuredOutputOptions.JSON, schema), step


def sglang_backends(tokenizer):
    from sglang.srt.constrained.base_grammar_backend import GrammarRow
    from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend

    from tokendex.servers.sglang import backend

    flags = SimpleNamespace(
        constrained_json_whitespace_pattern=None,
        constrained_json_disable_any_whitespace=False,
        constrained_json_max_whitespace_cnt=None,
        reasoning_parser=None,
    )
    with patch.object(backend, "get_serving", lambda: flags):
        ours = backend.make_backend(tokenizer, len(tokenizer), None, read_settings())
    theirs = XGrammarGrammarBackend(tokenizer, len(tokenizer))
    entries = {}

    def our_grammar(schema):
        grammar = ours.dispatch_json(schema)
        grammar.set_budget(MAX_TOKENS, None)
        return grammar

    def step(grammars, tokens, bitmask):
        if entries.get("of") is not grammars:  # Making these is the server's own cost, the same for both.
            entries.update(of=grammars, rows=[GrammarRow(*entry) for entry in enumerate(grammars)])
        grammars[0].fill_vocab_mask_batched(entries["rows"], bitmask)
        for grammar, token in zip(grammars, tokens, strict=True):
            grammar.accept_token(token)

    return our_grammar, theirs.dispatch_json, step


def served_by_both(requests, makers, step, bitmask):
    for schema, tokens in requests:
        with contextlib.suppress(Exception):
            for make in makers:
                grammars = [make(schema)]
                for token in tokens:
                    step(grammars, [token], bitmask)
            yield schema, tokens


def seconds_per_step(make, step, requests, size, bitmask):
    """The batch stays full until the requests run out."""
    waiting = [(make(schema), list(tokens)) for schema, tokens in requests]
    rows, seconds, steps = [], 0, 0
    while len(rows) + len(waiting) >= size:
        rows += [waiting.pop() for _ in range(size - len(rows))]
        grammars = [grammar for grammar, _ in rows]
        columns = list(zip(*(tokens for _, tokens in rows), strict=False))
        start = time.process_time()
        for column in columns:
            step(grammars, column, bitmask)
        seconds += time.process_time() - start
        steps += len(columns)
        rows = [(grammar, tokens[len(columns) :]) for grammar, tokens in rows if len(tokens) > len(columns)]
    return seconds / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", choices=["vllm", "sglang"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--tokenizer", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(arguments.tokenizer)
    *makers, step = (vllm_backends if arguments.server == "vllm" else sglang_backends)(tokenizer)
    bitmask = torch.zeros(max(BATCHES), -(-len(tokenizer) // 32), dtype=torch.int32)
    texts = [
        (line.source, [*tokenizer.encode(line.texts[0], add_special_tokens=False), tokenizer.eos_token_id])
        for line in itertools.islice(read_lines(arguments.file, "schema"), arguments.count)
    ]
    served = list(served_by_both(texts, makers, step, bitmask))
    print(f"{len(served)} of {len(texts)} schemas, {len(tokenizer):,} tokens. Microseconds for a step:")
    print("batch  tokendex  XGrammar  ratio")
    is_met = True
    for size in BATCHES:
        requests = list(itertools.islice(itertools.cycle(served), max(10 * len(served), 3 * size)))
        ours, theirs = (seconds_per_step(make, step, requests, size, bitmask) for make in makers)
        print(f"{size:5} {ours * 1e6:9.1f} {theirs * 1e6:9.1f} {theirs / ours:6.1f}")
        is_met &= theirs >= TARGET * ours
    return int(not is_met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.environ["TOKENDEX_CACHE_DIR"] = directory
        sys.exit(main())
