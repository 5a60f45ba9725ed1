"""The decoding loop.

A pass reads each row's last token and a draft of the next ones. Then tokens are picked from its logits one by
one, just as with no draft, for as long as each equals the drafted one:

    read      "  name  ":   _"   Bob
    picked  name  ":   _"   Ada         four tokens from one pass, and Bob's position is cut from the cache

So a draft decides only how many of a pass's logits are of use, and never which token is picked.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tokendex.generation.generator.drafting import best_width
from tokendex.generation.generator.row import Row
from tokendex.generation.generator.settings import Settings
from tokendex.generation.runtimes.base import Cost, Picker, Runtime
from tokendex.index import Draft, draft_batch

_LONGEST_DRAFT = 32


def decode(
    runtime: Runtime, rows: Sequence[Row], settings: Settings, numbers: Sequence[int] = (0,)
) -> Iterator[None]:
    """Finish the rows together, and yield after each pass. Their numbers set their random draws apart."""
    live = list(rows)
    pickers = {
        row: runtime.picker(settings.sampling, _seed(settings.seed, number), len(row.sequence))
        for row, number in zip(rows, numbers, strict=True)
    }
    cost = runtime.cost if settings.drafts else None
    session = runtime.begin([row.prompt for row in rows])
    lacking = [1] * len(rows)  # For each row, how many of its tokens the cache lacks.
    while live:
        blocks = _blocks(runtime, live, lacking, cost)
        lengths = [len(row.sequence) for row in live]
        _pick(runtime, live, pickers, blocks, lacking, session.forward(blocks))
        lacking = [
            count + len(row.sequence) - before
            for row, count, before in zip(live, lacking, lengths, strict=True)
        ]
        going = [place for place, row in enumerate(live) if not row.finish_reason]
        if going:
            if len(going) < len(live):
                session.keep(going)
            # The rows of a cache have one length, so it keeps only what holds for all of them.
            kept = min(len(blocks[0]), *(lacking[place] - 1 for place in going))
            session.crop(len(blocks[0]) - kept)
            lacking = [lacking[place] - kept for place in going]
        live = [live[place] for place in going]
        yield


def _seed(seed: int | None, number: int) -> int | None:
    """A single call has the seed itself, and so draws what the runtime's own loop would."""
    if seed is None or (not number and seed < 2**64):
        return seed
    return int(np.random.SeedSequence([seed, number]).generate_state(1, np.uint64)[0])


def _blocks(runtime: Runtime, rows: list[Row], lacking: list[int], cost: Cost | None) -> list[list[int]]:
    """What each row reads next: the tokens that the cache lacks, and then its draft."""
    known = [row.sequence[-count:] for row, count in zip(rows, lacking, strict=True)]
    if cost is None:
        return known
    drafts = _drafts(runtime, rows)
    chances = [row.record.chances(draft) for row, draft in zip(rows, drafts, strict=True)]
    if not rows[0].passes:
        # The prompt's pass has many positions anyway. It is no measure of what a later one would gain.
        cost = cost._replace(step=0)
    width = best_width(list(zip(lacking, chances, strict=True)), lambda width: cost.of(width * len(rows)))
    if runtime.context:  # Some models fail on a position past it, even one that only fills up a block.
        cached = max(len(row.sequence) - count for row, count in zip(rows, lacking, strict=True))
        width = min(width, runtime.context - cached)
    # Any token can fill up a block, since no earlier position sees it.
    return [
        (tokens + draft.tokens + [0] * width)[:width] for tokens, draft in zip(known, drafts, strict=True)
    ]


def _drafts(runtime: Runtime, rows: list[Row]) -> list[Draft]:
    requests = [row.draft_request() for row in rows]
    asked = [(matcher, context, _LONGEST_DRAFT) for _, matcher, context in requests]
    drafts = []
    for row, (known, _, _), draft in zip(rows, requests, draft_batch(runtime.vocabulary, asked), strict=True):
        # Nothing follows an EOS or the budget's last token, so neither needs a position.
        readable = itertools.takewhile(
            lambda token: token < runtime.size and token not in runtime.vocabulary.eos_token_ids,
            known + draft.tokens,
        )
        tokens = list(readable)[: row.left - 1]
        drafts.append(Draft(tokens, ([1.0] * len(known) + draft.chances)[: len(tokens)]))
    return drafts


def _pick(
    runtime: Runtime,
    rows: list[Row],
    pickers: dict[Row, Picker],
    blocks: list[list[int]],
    lacking: list[int],
    logits: Any,
) -> None:
    """The rows go in step, so that a device is waited for once for a token of each."""
    width = len(blocks[0])
    for row in rows:
        row.passes += 1
    spots = [(place, count - 1) for place, count in enumerate(lacking) if count <= width]
    while spots:
        picked = [
            pickers[rows[place]](rows[place].sequence, logits[place, at], rows[place].mask())
            for place, at in spots
        ]
        further = []
        for (place, at), token in zip(spots, runtime.fetch(picked), strict=True):
            rows[place].take(token)
            if not rows[place].finish_reason and blocks[place][at + 1 : at + 2] == [token]:
                further.append((place, at + 1))
        spots = further
