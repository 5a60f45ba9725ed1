"""Fit the weights by which a drafter ranks its options, and write core/draft/weights.cpp. Then build again.

Each valid text of the files stands for what a model writes, after a prompt of some kind: the pattern, an
example, prose that holds the values, or nothing. The present drafter replays it, since a draft mostly begins
where the last one went wrong. So after a change of features, run this twice. It needs torch.
"""

from __future__ import annotations

import argparse
import json
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoTokenizer

import tokendex
from tokendex import _core
from tokendex.index import draft_batch
from tokendex.tokenizers import token_table

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "benchmarks"))
from inputs import Line, encode, read_lines, tekken  # noqa: E402

HIDDEN, UNIT = 24, 32  # As in core/draft/ranker.hpp.
EPOCHS, BATCH, MOST_TOKENS = 12, 512, 150
JOINTS = [", ", ". ", " and ", " in ", " for ", " to ", " with ", " by ", " is ", " at ", " of the ", ", or "]
Encode = Callable[[str], list[int]]


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else [(key, item) for item in value]:
            yield from leaves(each, name)
    elif value is not None and not isinstance(value, bool):
        yield key, str(value)


def prose_about(text: str, rng: random.Random) -> str:
    """Most of a document's values, in any order, as a request would mention them."""
    values = [pair for pair in leaves(json.loads(text)) if rng.random() < 0.85]
    rng.shuffle(values)
    named = [f"{key.replace('_', ' ')} {value}" if rng.random() < 0.3 else value for key, value in values]
    return "".join(value + rng.choice(JOINTS) for value in named[:-1]) + "".join(named[-1:]) + ".\n"


def dialogues(line: Line, rng: random.Random) -> Iterator[tuple[str, str, bool]]:
    """Prompts, each with its answer and whether that is constrained."""
    if line.kind != "schema":
        for answer in line.texts:
            others = [text for text in line.texts if text != answer]
            yield "Answer briefly.\n", answer, True
            yield "For example:\n" + "\n".join(others) + "\nAnd another:\n", answer, True
        return
    for shows_schema in True, True, False:
        indent = rng.choice([None, None, 2, 2, 4])
        texts = rng.sample(line.texts, min(2, len(line.texts)))
        answer, *example = [json.dumps(json.loads(text), ensure_ascii=False, indent=indent) for text in texts]
        extracts = rng.random() < (0.15 if shows_schema else 0.7)
        prompt = (
            f"Reply with JSON for this schema:\n{line.source[:8000]}\n" if shows_schema else "Use JSON.\n"
        )
        if example and rng.random() < (0.1 if shows_schema else 0.85):
            prompt += prose_about(example[0], rng) * extracts + example[0] + "\n"
        yield prompt + prose_about(answer, rng) * extracts + "Answer:\n", answer, rng.random() < 0.93
    described = [text for key, text in leaves(json.loads(line.source)) if key == "description"][:30]
    if len(described) > 6:
        yield "\n".join(described[:-3]) + "\n", " ".join(described[-3:]), False


def index_of(line: Line, vocabulary: tokendex.Vocabulary) -> tokendex.Index:
    if line.kind == "grammar":
        return tokendex.compile_grammar_index(line.source, vocabulary, syntax=line.syntax)
    if line.kind == "structure":
        return tokendex.compile_structure_index(line.source, vocabulary)
    compile_it = tokendex.compile_index if line.kind == "regex" else tokendex.compile_json_index
    return compile_it(line.source, vocabulary)


def replay(vocabulary: Any, matcher: Any, context: list[int], answer: list[int]) -> Iterator[bytes]:
    while answer:
        draft = draft_batch(vocabulary, [(matcher, context, 8)])[0].tokens
        kept = next((i for i, token in enumerate(draft) if answer[i : i + 1] != [token]), len(draft))
        yield _core.draft_choices(token_table(vocabulary).mask_cache, matcher, context, answer[:16], kept + 1)
        taken, answer = answer[: kept + 1], answer[kept + 1 :]
        context = context + taken
        if matcher and not all(map(matcher.advance, taken)):
            return


def gather(lines: list[Line], tokenizers: list[tuple[tokendex.Vocabulary, Encode]]) -> NDArray[np.int64]:
    rng, found = random.Random(0), list[bytes]()
    for line in lines:
        vocabulary, tokens_of = rng.choice(tokenizers)
        try:
            index = index_of(line, vocabulary)
        except tokendex.TokendexError:
            continue
        for prompt, answer, is_constrained in dialogues(line, rng):
            tokens = [*tokens_of(answer), vocabulary.eos_token_ids[0]][:MOST_TOKENS]
            found += replay(
                vocabulary, index.matcher() if is_constrained else None, tokens_of(prompt), tokens
            )
    return np.frombuffer(b"".join(found), np.uint32).reshape(-1, 2 + _core.DRAFT_FEATURES).astype(np.int64)


def fit(options: NDArray[np.int64]) -> torch.Tensor:
    """The input rows, and then the output's."""
    torch.manual_seed(0)
    weights = (0.1 * torch.randn(_core.DRAFT_WEIGHT_ROWS + 1, HIDDEN)).requires_grad_()
    choices = np.split(np.arange(len(options)), np.flatnonzero(options[:, 0])[1:])
    random.Random(0).shuffle(choices)
    batches = [options[np.concatenate(choices[i : i + BATCH])] for i in range(0, len(choices), BATCH)]
    optimizer = torch.optim.AdamW([weights], weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=EPOCHS * len(batches))
    for epoch in range(EPOCHS):
        total = 0.0
        for batch in map(torch.from_numpy, batches):
            hidden = torch.nn.functional.embedding_bag(batch[:, 2:], weights, mode="sum")
            scores, choice = (hidden.relu() @ weights[-1]).clamp(-40, 40), batch[:, 0].cumsum(0) - 1
            sums = torch.zeros(int(choice[-1]) + 1).index_add(0, choice, scores.exp())
            loss = (sums.log().sum() - scores @ batch[:, 1].float()) / BATCH
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch + 1}: {total / len(batches):.4f} nats a choice, over {len(choices):,} choices")
    with torch.no_grad():  # What no choice had says nothing.
        weights[:-1][
            torch.from_numpy(np.bincount(options[:, 2:].ravel(), minlength=len(weights) - 1) == 0)
        ] = 0
    return weights.detach()


def write(weights: torch.Tensor) -> None:
    *inputs, output = [
        "{" + ", ".join(map(str, row)) + "}" for row in (weights * UNIT).round().int().tolist()
    ]
    (ROOT / "core" / "draft" / "weights.cpp").write_text(
        '// Written by scripts/fit_drafts.py.\n#include "draft/ranker.hpp"\n\nnamespace tokendex {\n\n'
        f'static_assert(Weights::kRows == {len(inputs)}, "Run scripts/fit_drafts.py again.");\n\n'
        "// clang-format off\nconst Weights kWeights{{{\n"
        + "".join(f"  {row},\n" for row in inputs)
        + f"}}}}, {output}}};\n// clang-format on\n\n}}  // namespace tokendex\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="in the layout of benchmarks/inputs.py")
    parser.add_argument("--skip", type=int, default=0, help="how many lines to keep back, for measuring")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Likely mistake")
    small = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizers = [(tokendex.Vocabulary.from_tokenizer(tekken()), encode)] * 2
    tokenizers.append((tokendex.Vocabulary.from_tokenizer(small), small.encode))
    lines = [line for file in args.files for line in read_lines(file)][args.skip :]
    write(fit(gather(lines, tokenizers)))


if __name__ == "__main__":
    main()
