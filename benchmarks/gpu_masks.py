"""Time masking on a GPU: masks kept on the device, beside masks filled on the host and copied.

    python benchmarks/gpu_masks.py

It needs only torch, Triton and NumPy, and runs from a bare checkout. If XGrammar is installed, the
baseline is its fill, copy and apply, and the script exits 0 when we are 3 times faster at batch 256.
Otherwise the baseline only copies ready masks and applies them with our kernel.

`TRITON_INTERPRET=1 python benchmarks/gpu_masks.py --smoke` checks the script on a CPU; ignore its times.
"""

import argparse
import importlib.util
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tokendex import Vocabulary, compile_index
from tokendex.processors.constraint import Constraint
from tokendex.processors.device import MaskTable, apply_with_torch
from tokendex.processors.kernel import apply_with_triton

REGEX = r'\{"name":"[a-z ]*","age":[0-9]+,"note":"[^"\\]*"\}'
TEXT = b'{"name":"test user","age":34,"note":"Paid in full."}'
EOS = 0
TARGET = 3


def made_up_tokens(size):
    """EOS, the ASCII characters at their own ids, and random words."""
    rng = np.random.default_rng(0)
    letters = np.frombuffer(b'etaoinshrdlu etaoinshrdlucmfwypvbgkqjxzETA0123",:.', np.uint8)
    words = rng.choice(letters, (size - 128, 9))
    lengths = rng.integers(2, 10, size - 128)
    return [b"", *(bytes([byte]) for byte in range(1, 128))] + [
        word[:length].tobytes() for word, length in zip(words, lengths, strict=True)
    ]


def on_device(constraint, prefixes, logits, apply):
    """Our step: look each row's mask up, and apply the batch."""
    table, cursors = MaskTable(logits.device, logits.shape[1], apply=apply), []
    for prefix in prefixes:
        cursors.append(constraint.start(np.zeros(0, np.int64)))
        for token in prefix:
            cursors[-1] = constraint.step(cursors[-1], token)
    return lambda: table.apply(logits, [constraint.mask(cursor) for cursor in cursors])


def from_host(index, prefixes, logits):
    states = [index._advance(index.initial_state, prefix) for prefix in prefixes]
    words = torch.zeros(
        (len(states), logits.shape[1] // 32 + 1), dtype=torch.int32, pin_memory=logits.is_cuda
    )
    rows, slots = words.numpy(), torch.arange(len(states), dtype=torch.int32, device=logits.device)

    def step():
        for row, state in zip(rows, states, strict=True):
            index.fill_bitmask(state, row)
        return apply_with_triton(logits, words.to(logits.device, non_blocking=True), slots)

    return step


def with_xgrammar(tokens, prefixes, logits):
    import xgrammar

    info = xgrammar.TokenizerInfo(tokens, stop_token_ids=[EOS])
    grammar = xgrammar.GrammarCompiler(info).compile_regex(REGEX)
    matchers = [xgrammar.GrammarMatcher(grammar) for _ in prefixes]
    for matcher, prefix in zip(matchers, prefixes, strict=True):
        assert all(map(matcher.accept_token, prefix))
    words, scratch = xgrammar.allocate_token_bitmask(*logits.shape), logits.clone()
    words = words.pin_memory() if logits.is_cuda else words

    def step():
        for row, matcher in enumerate(matchers):
            matcher.fill_next_token_bitmask(words, row)
        xgrammar.apply_token_bitmask_inplace(scratch, words.to(logits.device, non_blocking=True))
        return scratch

    return step


def microseconds(step, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        if step().is_cuda:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--smoke", action="store_true", help="a tiny run on the CPU")
    smoke = parser.parse_args().smoke
    if not (smoke or torch.cuda.is_available()):
        parser.error("torch sees no GPU")
    device, width, batches, repeats = (
        ("cpu", 4096, [1, 8], 1) if smoke else ("cuda", 131_072, [1, 32, 256], 200)
    )

    tokens = made_up_tokens(width)
    index = compile_index(REGEX, Vocabulary(tokens, [EOS]))
    constraint = Constraint(index, max_new_tokens=None, start_after=None)
    has_xgrammar = importlib.util.find_spec("xgrammar") is not None
    print("CPU" if smoke else torch.cuda.get_device_name(), f"{width:,} tokens, float32, median µs", sep=", ")
    print(
        f"{'batch':>6}{'kernel':>10}{'torch':>10}{'XGrammar' if has_xgrammar else 'host':>10}{'speed-up':>10}"
    )
    for batch in batches:
        logits = torch.randn(batch, width, device=device)
        prefixes = [TEXT[: (12 + 7 * row) % len(TEXT)] for row in range(batch)]
        steps = [
            on_device(constraint, prefixes, logits, apply_with_triton),
            on_device(constraint, prefixes, logits, apply_with_torch),
            with_xgrammar(tokens, prefixes, logits) if has_xgrammar else from_host(index, prefixes, logits),
        ]
        first, *others = (step() for step in steps)
        assert all(torch.equal(first, other) for other in others), "the three paths disagree"
        kernel, plain, baseline = (microseconds(step, repeats) for step in steps)
        print(f"{batch:6}{kernel:10.0f}{plain:10.0f}{baseline:10.0f}{baseline / kernel:10.2f}")
    return 1 if has_xgrammar and not smoke and baseline < TARGET * kernel else 0


if __name__ == "__main__":
    sys.exit(main())
