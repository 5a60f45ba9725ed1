"""How many tokens a forward pass yields with drafts, counted on valid texts with no model.

Each line's first text stands for what a model writes after a prompt that shows the pattern. A pass keeps the
drafted tokens that agree with it, and yields one more.
"""

from __future__ import annotations

import argparse
import json
import statistics
import time
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from inputs import WORKLOAD, Line, encode, read_lines, tekken

import tokendex

LONGEST = 8
LONG_CONTEXT = 100_000


class Run(NamedTuple):
    tokens: int
    passes: int
    positions: int
    seconds: float


def index_of(line: Line, vocabulary: tokendex.Vocabulary) -> tokendex.Index:
    if line.kind == "grammar":
        return tokendex.get_grammar_index(line.source, vocabulary, syntax=line.syntax)
    if line.kind == "structure":
        return tokendex.get_structure_index(line.source, vocabulary)
    get = tokendex.get_index if line.kind == "regex" else tokendex.get_json_index
    return get(line.source, vocabulary)


def replay(drafter: tokendex.Drafter, matcher: Any, context: Any, done: int) -> Run:
    """The answer is the context from `done` on."""
    tokens, passes, positions, seconds = len(context) - done, 0, 0, 0.0
    while done < len(context):
        so_far, start = context[:done], time.thread_time()
        draft = drafter.propose(matcher, so_far, LONGEST)
        seconds += time.thread_time() - start
        pairs = zip(draft, context[done : done + LONGEST], strict=False)
        kept = next((i for i, (ours, theirs) in enumerate(pairs) if ours != theirs), len(draft))
        assert matcher is None or all(map(matcher.advance, context[done : done + kept + 1]))
        done, passes, positions = done + kept + 1, passes + 1, positions + len(draft) + 1
    return Run(tokens, passes, positions, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=WORKLOAD)
    parser.add_argument("--count", type=int, default=400)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Likely mistake")
    vocabulary, runs = tokendex.Vocabulary.from_tokenizer(tekken()), defaultdict(list)
    older = np.random.default_rng(0).integers(1000, len(vocabulary), LONG_CONTEXT, np.int32)
    for line in list(read_lines(args.file))[: args.count]:
        try:
            index = index_of(line, vocabulary)
        except tokendex.TokendexError:
            continue
        drafter, prompt = tokendex.Drafter(index, vocabulary), encode(f"Follow this.\n{line.source[:8000]}\n")
        texts = {line.kind: line.texts[0]}
        if line.kind == "schema":
            texts["schema, indented"] = json.dumps(json.loads(line.texts[0]), ensure_ascii=False, indent=2)
        for name, text in texts.items():
            answer = [*encode(text), *vocabulary.eos_token_ids]
            if index.matcher().validate(answer) < len(answer):
                continue
            runs[name].append(replay(drafter, index.matcher(), prompt + answer, len(prompt)))
            if name == "schema":
                runs["schema, with no matcher"].append(replay(drafter, None, prompt + answer, len(prompt)))
                long = np.concatenate([older, np.array(prompt + answer, np.int32)])
                run = replay(drafter, index.matcher(), long, len(long) - len(answer))
                runs[f"schema, after {LONG_CONTEXT:,} tokens"].append(run)
    print("| answers | how many | tokens a pass | positions a token | µs a draft |\n|---|---|---|---|---|")
    for name, each in runs.items():
        gain = statistics.geometric_mean(run.tokens / run.passes for run in each)
        total = Run(*np.sum(each, 0))
        waste, cost = total.positions / total.tokens, 1e6 * total.seconds / total.passes
        print(f"| {name} | {len(each)} | {gain:.2f} | {waste:.2f} | {cost:.0f} |")


if __name__ == "__main__":
    main()
