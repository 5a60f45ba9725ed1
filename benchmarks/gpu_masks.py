"""Time masking on a GPU: masks kept on the device, beside masks filled on the host and copied.

    python benchmarks/gpu_masks.py

It needs tokendex, torch and Triton. If XGrammar is installed, the
baseline is its fill, copy and apply, filling on one thread or several, whichever is faster. The script
then exits 0 when we are level at batch 1 and 5 times as fast at 256. It also times both whole processors.
Without XGrammar, the baseline only copies ready masks and applies them with our kernel.

`TRITON_INTERPRET=1 python benchmarks/gpu_masks.py --smoke` checks the script on a CPU; ignore its times.
"""

import argparse
import importlib.util
import itertools
import statistics
import sys
import tempfile
import time

import numpy as np
import torch

from tokendex import IndexCache, Vocabulary, compile_index, fill_bitmasks
from tokendex.generation import Constraint, Generation
from tokendex.generation.masking.device import MaskTable, apply_with_torch
from tokendex.generation.masking.kernel import apply_with_triton
from tokendex.processors import RegexLogitsProcessor

REGEX = r'\{"name":"[a-z ]*","age":[0-9]+,"note":"[^"\\]*"\}'
TEXT = b'{"name":"test user","age":34,"note":"Paid in full."}'
EOS = 0
TARGETS = {1: 1, 256: 5}  # The least speed-up, by the size of the batch.
PROMPT_LENGTHS = 20, 2000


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
    table = MaskTable(logits.device, logits.shape[1], apply=apply)
    generations = [Generation(constraint) for _ in prefixes]
    assert all(map(Generation.advance_all, generations, prefixes))
    return lambda: table.apply(logits, [generation.mask() for generation in generations])


def from_host(index, prefixes, logits):
    matchers = [index.matcher() for _ in prefixes]
    for matcher, prefix in zip(matchers, prefixes, strict=True):
        assert all(map(matcher.advance, prefix))
    words = torch.zeros(
        (len(matchers), logits.shape[1] // 32 + 1), dtype=torch.int32, pin_memory=logits.is_cuda
    )
    rows, slots = words.numpy(), torch.arange(len(matchers), dtype=torch.int32, device=logits.device)

    def step():
        fill_bitmasks(matchers, rows)
        return apply_with_triton(logits, words.to(logits.device, non_blocking=True), slots)

    return step


def compile_with_xgrammar(tokens):
    if importlib.util.find_spec("xgrammar") is None:
        return None
    import xgrammar

    return xgrammar.GrammarCompiler(xgrammar.TokenizerInfo(tokens, stop_token_ids=[EOS])).compile_regex(REGEX)


def with_xgrammar(grammar, prefixes, logits, threads):
    import xgrammar

    matchers = [xgrammar.GrammarMatcher(grammar) for _ in prefixes]
    for matcher, prefix in zip(matchers, prefixes, strict=True):
        assert all(map(matcher.accept_token, prefix))
    words, scratch = xgrammar.allocate_token_bitmask(*logits.shape), logits.clone()
    words = words.pin_memory() if logits.is_cuda else words
    filler = xgrammar.BatchGrammarMatcher(threads)

    def step():
        filler.batch_fill_next_token_bitmask(matchers, words)
        xgrammar.apply_token_bitmask_inplace(scratch, words.to(logits.device, non_blocking=True))
        return scratch

    return step


def microseconds(step, *arguments):
    """From an idle device until the result is ready, so that the host's work counts too."""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else torch.cpu.synchronize
    wait()
    start = time.perf_counter()
    step(*arguments)
    wait()
    return (time.perf_counter() - start) * 1e6


def compare_masks(index, grammar, logits, repeats):
    """The median times of our kernel, our plain torch path and the baseline."""
    constraint = Constraint(index, max_new_tokens=None, start_after=None)
    prefixes = [TEXT[: (12 + 7 * row) % len(TEXT)] for row in range(len(logits))]
    steps = [
        on_device(constraint, prefixes, logits, apply) for apply in (apply_with_triton, apply_with_torch)
    ]
    if grammar is None:
        steps.append(from_host(index, prefixes, logits))
    else:
        steps += [with_xgrammar(grammar, prefixes, logits, threads) for threads in (1, "auto")]
    first, *others = (step() for step in steps)
    assert all(torch.equal(first, other) for other in others), "the paths disagree"
    kernel, plain, *baselines = (
        statistics.median(microseconds(step) for _ in range(repeats)) for step in steps
    )
    return kernel, plain, min(baselines)


def time_calls(processor, logits, prompt_length):
    """The median time of a call, as every row generates `TEXT` a byte at a time."""
    rows, width = logits.shape
    prompts = torch.randint(1, width, (rows, prompt_length))
    sequences = torch.cat([prompts, torch.tensor([list(TEXT)] * rows)], dim=1).to(logits.device)
    return statistics.median(
        microseconds(processor, sequences[:, :length].clone(), logits.clone())
        for length in range(prompt_length, sequences.shape[1])
    )


def compare_calls(vocabulary, grammar, batches):
    from xgrammar.contrib.hf import LogitsProcessor

    print(f"\n{'batch':>6}{'prompt':>10}{'tokendex':>10}{'XGrammar':>10}{'speed-up':>10}")
    with tempfile.TemporaryDirectory() as directory:
        processor = RegexLogitsProcessor(REGEX, vocabulary, cache=IndexCache(directory))
        for logits, length in itertools.product(batches, PROMPT_LENGTHS):
            ours, theirs = (
                time_calls(each, logits, length) for each in (processor, LogitsProcessor(grammar))
            )
            print(f"{len(logits):6}{length:10}{ours:10.0f}{theirs:10.0f}{theirs / ours:10.2f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--smoke", action="store_true", help="a tiny run on the CPU")
    smoke = parser.parse_args().smoke
    if not (smoke or torch.cuda.is_available()):
        parser.error("torch sees no GPU")
    device, width, sizes, repeats = (
        ("cpu", 4096, [1, 8], 1) if smoke else ("cuda", 131_072, [1, 32, 256], 200)
    )

    tokens = made_up_tokens(width)
    index, grammar = compile_index(REGEX, Vocabulary(tokens, [EOS])), compile_with_xgrammar(tokens)
    batches = [torch.randn(size, width, device=device) for size in sizes]
    print("CPU" if smoke else torch.cuda.get_device_name(), f"{width:,} tokens, float32, median µs", sep=", ")
    print(f"{'batch':>6}{'kernel':>10}{'torch':>10}{'XGrammar' if grammar else 'host':>10}{'speed-up':>10}")
    is_short = False
    for logits in batches:
        kernel, plain, baseline = compare_masks(index, grammar, logits, repeats)
        print(f"{len(logits):6}{kernel:10.0f}{plain:10.0f}{baseline:10.0f}{baseline / kernel:10.2f}")
        is_short |= baseline < TARGETS.get(len(logits), 0) * kernel
    if grammar is None:
        return 0
    compare_calls(index.vocabulary, grammar, batches)
    return int(is_short and not smoke)


if __name__ == "__main__":
    sys.exit(main())
