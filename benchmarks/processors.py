"""Time a call of our logits processor beside XGrammar's, on the CPU and 131,072 tokens.

    pip install apache-tvm-ffi && pip install --no-deps xgrammar
    python benchmarks/processors.py

XGrammar's overwrites its input, as our `in_place` does. A plain call of ours returns a new tensor, and
`copy` is torch's price for one. Times are CPU times, in µs. Exits 0 if `in_place` is no slower on every
pattern at each batch size, and if step 2,000 costs at most twice step 20.
"""

import itertools
import statistics
import sys
import tempfile
import time

import torch
import xgrammar
from inputs import tekken
from xgrammar.contrib.hf import LogitsProcessor

from tokendex import IndexCache, Vocabulary
from tokendex.processors import RegexLogitsProcessor

BATCHES = 1, 32
REPEATS = 5
PROMPT_LENGTH = 64
SENTENCE = "The committee met on Tuesday to review the budget and agreed that the roof must be repaired"
STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt])*"'
# From masks that allow a few tokens to masks that allow nearly all.
CASES = {
    "phone": (r"\([0-9]{3}\) [0-9]{3}-[0-9]{4}", "(415) 555-0132"),
    "words": (r"[A-Za-z]+(?: [A-Za-z]+)*", SENTENCE),
    "json": (
        rf'\{{ ?"name" ?: ?{STRING} ?, ?"age" ?: ?[0-9]+ ?, ?"active" ?: ?(?:true|false) ?\}}',
        '{"name": "Test User", "age": 34, "active": true}',
    ),
    "string": (STRING, f'"{SENTENCE}"'),
    "line": (r"[^\n]*", SENTENCE),
    "anything": (r"[\s\S]*", SENTENCE),
}


def step_times(processor, tokens, batch, width):
    """Yield each step's seconds. As in `generate`, a step gets new ids and new logits."""
    prompts = torch.randint(1000, width, (batch, PROMPT_LENGTH))
    sequences = torch.cat([prompts, torch.tensor([tokens] * batch)], dim=1)
    logits = torch.randn(batch, width)
    for step, token in enumerate(tokens):
        ids, scores = sequences[:, : PROMPT_LENGTH + step].clone(), logits.clone()
        start = time.thread_time()
        result = processor(ids, scores)
        yield time.thread_time() - start
        assert result[-1, token] == logits[-1, token]
        assert processor is copy or result[-1, 0] == -torch.inf


def copy(ids, scores):
    return scores.clone()


def main(cache):
    torch.set_num_threads(1)
    tokenizer = tekken()
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    width, specials = len(vocabulary), tokenizer.num_special_tokens
    pieces = [b""] * specials + [tokenizer.id_to_byte_piece(token) for token in range(specials, width)]
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo(pieces, stop_token_ids=[tokenizer.eos_id]))
    met = True

    columns = "batch", "a call", "in_place", "XGrammar", "copy", "call / XG", "in_pl. / XG"
    print(f"{'case':9}" + "".join(f"{column:>12}" for column in columns))
    for batch in BATCHES:
        for name, (regex, text) in CASES.items():
            tokens, grammar = tokenizer.encode(text, bos=False, eos=True), compiler.compile_regex(regex)
            runs = [], [], [], []
            for _ in range(REPEATS):
                processors = (
                    RegexLogitsProcessor(regex, vocabulary, cache=cache),
                    RegexLogitsProcessor(regex, vocabulary, cache=cache).in_place,
                    LogitsProcessor(grammar),
                    copy,
                )
                for times, processor in zip(runs, processors, strict=True):
                    times.append(list(step_times(processor, tokens, batch, width)))
            # Each step counts with its median over the repeats, which drops the machine's interruptions.
            call, in_place, theirs, floor = (
                statistics.mean(map(statistics.median, zip(*times, strict=True))) * 1e6 for times in runs
            )
            figures = "".join(f"{figure:12.0f}" for figure in (batch, call, in_place, theirs, floor))
            print(f"{name:9}{figures}{call / theirs:12.2f}{in_place / theirs:12.2f}")
            met &= in_place <= theirs

    print(f"\n{'batch':>6}{'step 20 µs':>14}{'step 2,000 µs':>16}{'ratio':>8}")
    tokens = tokenizer.encode(" ".join([SENTENCE] * 130), bos=False, eos=False)[:2011]
    for batch in BATCHES:
        processor = RegexLogitsProcessor(CASES["words"][0], vocabulary, cache=cache)
        # Two generations take turns, so that both windows of 21 steps meet the same machine.
        windows = [
            itertools.islice(step_times(processor, tokens, batch, width), step - 10, step + 11)
            for step in (20, 2000)
        ]
        early, late = (
            statistics.median(times) * 1e6 for times in zip(*zip(*windows, strict=True), strict=True)
        )
        print(f"{batch:6}{early:14.0f}{late:16.0f}{late / early:8.2f}")
        met &= late <= 2 * early
    return 0 if met else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(main(IndexCache(directory)))
