"""A scheduler in miniature for each of vLLM's interfaces, and the requests that it serves.

The logits are random, so only the processor can make an output match.
"""

import json
import random
import re
from dataclasses import dataclass, field
from types import SimpleNamespace

import jsonschema
import torch

from tests import families
from tests.processors.models import PERSON, PHONE

NAME = families.HUB_NAMES["smollm2"]
WIDTH, EOS = 49_152, 2
FREE_LENGTH = 5
EXTRA_ARGS = [
    {"tokendex_regex": PHONE},
    None,
    {"tokendex_schema": json.dumps(PERSON), "tokendex_max_new_tokens": 14},
    {"tokendex_regex": "yes|no", "other": 1},
    {"other": 1},
    {"tokendex_regex": "[a-c]{2}", "tokendex_start_after": "</think>", "tokendex_max_new_tokens": 8},
    {"tokendex_schema": {"enum": [1, "one"]}},
]


def model_config(eos_token_id=None):
    """What the processor reads of vLLM's `ModelConfig`, and what vLLM's tokenizer loader reads."""
    return SimpleNamespace(
        model=NAME,
        tokenizer=NAME,
        tokenizer_revision=None,
        tokenizer_mode="hf",
        runner_type="generate",
        skip_tokenizer_init=False,
        trust_remote_code=False,
        try_get_generation_config=lambda: {"eos_token_id": eos_token_id},
    )


@dataclass
class Request:
    extra_args: dict | None
    prompt: list[int] = field(default_factory=lambda: [1, 504, 2988])
    output: list[int] = field(default_factory=list)

    @property
    def free(self):
        return not any(name.startswith("tokendex_") for name in self.extra_args or {})

    @property
    def done(self):
        return len(self.output) >= FREE_LENGTH if self.free else EOS in self.output

    def check(self):
        arguments = self.extra_args or {}
        if self.free:
            return
        assert self.output.index(EOS) == len(self.output) - 1 < arguments.get("tokendex_max_new_tokens", 99)
        text = families.tokenizer("smollm2").decode(self.output[:-1])
        if "tokendex_start_after" in arguments:
            text = text.split(arguments["tokendex_start_after"], 1)[1]
        if schema := arguments.get("tokendex_schema"):
            jsonschema.validate(json.loads(text), json.loads(schema) if isinstance(schema, str) else schema)
        else:
            assert re.fullmatch(arguments["tokendex_regex"], text)


def choose(request, before, after):
    """The best token of a row. A free request's row must be untouched."""
    assert torch.equal(before, after) == request.free
    return int(after.argmax())


def serve_by_slot(admit, mask, context, drafts, copies=2):
    """Serve every request in three slots, with shuffled rows, preemptions and up to `drafts` drafts.

    `admit(request, slot)` fills a slot, and `mask(running, logits, ctx)` runs the processor.
    """
    rng = random.Random(0)
    torch.manual_seed(0)
    requests = [Request(arguments) for arguments in EXTRA_ARGS * copies]
    waiting, running, accepted = list(requests), {}, 0

    def step(proposals):
        rows = [
            (slot, number, token, len(running[slot].prompt + running[slot].output) - 1 + number)
            for slot, proposal in proposals.items()
            for number, token in enumerate([(running[slot].prompt + running[slot].output)[-1], *proposal])
        ]
        slots, numbers, tokens, places = torch.tensor(rows, dtype=torch.int32).T.contiguous()
        order = torch.tensor(list(proposals), dtype=torch.int32)
        ctx = context(
            expanded_idx_mapping=slots,
            idx_mapping=order,
            idx_mapping_np=order.cpu().numpy(),
            expanded_local_pos=numbers,
            input_ids=tokens,
            pos=places.long(),
            seq_lens_upper_bound_np=places[numbers == 0].cpu().numpy() + 1 + drafts,
        )
        logits = torch.randn(len(rows), WIDTH)
        after = mask(running, logits.clone(), ctx)
        return {row[:2]: (logits[number], after[number]) for number, row in enumerate(rows)}

    while waiting or running:
        for slot in {0, 1, 2} - running.keys():
            if waiting:
                running[slot] = waiting.pop()
                admit(running[slot], slot)
        proposals = {slot: [] for slot in rng.sample(list(running), rng.randint(1, len(running)))}
        for _ in range(drafts):  # a drafter that mostly obeys the constraint
            rows = step(proposals)
            for slot, proposal in proposals.items():
                good = int(rows[slot, len(proposal)][1].argmax())
                proposal += rng.choice([[good], [good], [good], [rng.randrange(WIDTH)], [-1], []])
        rows = step(proposals)
        for slot, proposal in proposals.items():
            request = running[slot]
            for number, draft in enumerate([*proposal, -1]):
                keep = draft >= 0 and bool(rows[slot, number][1][draft].isfinite()) and rng.random() < 0.8
                request.output.append(draft if keep else choose(request, *rows[slot, number]))
                accepted += keep
                if request.done or not keep:
                    break
            if request.done:
                running.pop(slot).check()
            elif rng.random() < 0.1:
                waiting.insert(0, running.pop(slot))
    assert all(request.done for request in requests)
    assert (accepted > 0) == (drafts > 0)


def serve_by_row(processor, params, update, directions):
    """Serve every request in a batch of up to four rows, which is refilled, condensed and shuffled."""
    rng = random.Random(0)
    torch.manual_seed(0)
    requests = [Request(arguments) for arguments in EXTRA_ARGS * 2]
    waiting, batch = list(requests), []
    while waiting or any(batch):
        added, moved = [], []
        batch += [None] * min(4 - len(batch), len(waiting))
        holes = [row for row, request in enumerate(batch) if request is None]
        while holes and waiting:
            row = holes.pop(0)
            batch[row] = request = waiting.pop()
            added.append((row, params(extra_args=request.extra_args), request.prompt, request.output))
        while None in batch:
            if last := batch.pop():
                moved.append((len(batch), batch.index(None), directions.UNIDIRECTIONAL))
                batch[batch.index(None)] = last
        if len(batch) > 1 and rng.random() < 0.5:
            one, other = rng.sample(range(len(batch)), 2)
            batch[one], batch[other] = batch[other], batch[one]
            moved.append((one, other, directions.SWAP))
        change = update(batch_size=len(batch), removed=holes, added=added, moved=moved)
        processor.update_state(change if holes or added or moved else None)
        logits = torch.randn(len(batch), WIDTH)
        after = processor.apply(logits.clone())
        for row, request in enumerate(batch):
            request.output.append(choose(request, logits[row], after[row]))
            if request.done:
                request.check()
            elif rng.random() < 0.05:
                waiting.insert(0, request)
            else:
                continue
            batch[row] = None
    assert all(request.done for request in requests)
