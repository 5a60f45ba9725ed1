"""Fit the weights by which a drafter ranks its options, and write core/draft/weights.cpp. Then build again.

Each valid text of the files stands for what a model writes, after a prompt of some kind: the pattern, an
example, prose that holds the values, or nothing. The present drafter replays it, since a draft mostly begins
where the last one went wrong. So after a change of features, run this twice. It needs torch.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import random
import re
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
from drafts import index_of  # noqa: E402
from inputs import Line, encode, read_lines, tekken  # noqa: E402

HIDDEN, UNIT = 24, 32  # As in core/draft/ranker.hpp.
EPOCHS, BATCH, MOST_TOKENS = 16, 512, 150
JOINTS = [", ", ". ", " and ", " in ", " for ", " to ", " with ", " by ", " is ", " at ", " of the ", ", or "]
Encode = Callable[[str], list[int]]


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else [(key, item) for item in value]:
            yield from leaves(each, name)
    elif value is not None and not isinstance(value, bool):
        yield key, str(value)


def prose_about(text: str, usual: dict[str, str], rng: random.Random) -> str:
    """Most of a document's values, as a request would mention them. A key often has its usual word."""
    values = [pair for pair in leaves(json.loads(text)) if rng.random() < 0.9]
    if rng.random() < 0.6:
        rng.shuffle(values)
    prose = rng.choice(["Please note", "We have", "Request"])
    for key, value in values:
        joint = rng.choice([*JOINTS, f", {key.replace('_', ' ')} "])
        prose += (usual.setdefault(key, joint) if rng.random() < 0.5 else joint) + value
    return prose + ".\n"


def as_parameters(document: dict[str, Any]) -> str:
    texts = {key: each if isinstance(each, str) else json.dumps(each) for key, each in document.items()}
    return "".join(f"<parameter={key}>\n{text}\n</parameter>\n" for key, text in texts.items())


def dialogues(line: Line, rng: random.Random) -> Iterator[tuple[str, str, Line | None]]:
    """Prompts, each with its answer and the constraint on that."""
    if line.kind != "schema":
        for answer in line.texts:
            others = [text for text in line.texts if text != answer]
            yield "Answer briefly.\n", answer, line
            yield "For example:\n" + "\n".join(others) + "\nAnd another:\n", answer, line
        return
    schema = f"Reply with JSON for this schema:\n{line.source[:8000]}\n"
    for shows_schema in True, True, False:
        indent, usual = rng.choice([None, None, 2, 2, 4]), dict[str, str]()
        texts = rng.sample(line.texts, min(2, len(line.texts)))
        answer, *example = [json.dumps(json.loads(text), ensure_ascii=False, indent=indent) for text in texts]
        extracts = rng.random() < (0.15 if shows_schema else 0.75)
        prompt = schema if shows_schema else "Use JSON.\n"
        if example and rng.random() < (0.1 if shows_schema else 0.9):
            prompt += prose_about(example[0], usual, rng) * extracts + example[0] + "\n"
        prompt += prose_about(answer, usual, rng) * extracts + rng.choice(["Answer:\n", "\nassistant\n", ""])
        yield prompt, answer, line if rng.random() < 0.93 else None
    if isinstance(document := json.loads(answer), dict) and rng.random() < 0.2:
        arguments = {"type": "json_schema", "json_schema": json.loads(line.source), "style": "qwen_xml"}
        structure = line._replace(kind="structure", source=json.dumps({"format": arguments}))
        yield schema + as_parameters({"name": "value"}) + prompt, as_parameters(document), structure
    yield from retellings(line, rng)


def retellings(line: Line, rng: random.Random) -> Iterator[tuple[str, str, Line | None]]:
    """Prose that quotes its prompt in part, as a thought or a summary does."""
    described = [text for key, text in leaves(json.loads(line.source)) if key == "description"][:30]
    if len(described) < 6:
        return
    quoted = [" ".join(text.split()[rng.randrange(3) :][:20]) for text in rng.sample(described[:-2], 3)]
    prompt, answer = "\n".join(described[:-2]) + "\n", " ".join(rng.sample(described[-2:] + quoted, 4))
    regex = rng.choice([None, None, "(?s).*", "[a-z0-9 ,.]*"])
    if regex and regex[0] == "[":
        prompt, answer = prompt.lower(), re.sub("[^a-z0-9 ,.]", "", answer.lower())
    yield prompt, answer, line._replace(kind="regex", source=regex) if regex else None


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
        for prompt, answer, constraint in dialogues(line, rng):
            tokens = [*tokens_of(answer), vocabulary.eos_token_ids[0]][:MOST_TOKENS]
            with contextlib.suppress(tokendex.TokendexError):
                matcher = index_of(constraint, vocabulary).matcher() if constraint else None
                found += replay(vocabulary, matcher, tokens_of(prompt), tokens)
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
