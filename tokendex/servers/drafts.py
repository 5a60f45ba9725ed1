"""The drafts of a server's batch. Of the other requests, a draft depends only on their number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from tokendex.generation import Generation
from tokendex.index import LEAST_CHANCE, Context, draft_batch
from tokendex.tokenizers import Vocabulary

# Where the answer stands, or None for free text; the prompt and the output; and the most tokens.
Row: TypeAlias = tuple[Generation | None, Context, int]


def draft_requests(
    vocabulary: Vocabulary, rows: Sequence[Row], position_cost: float = 0.0
) -> list[list[int]]:
    """`position_cost` is what a position adds to a pass, as a share of one that has none."""
    asked = [(each.matcher if each else None, context, most) for each, context, most in rows]
    cost = position_cost * len(rows)  # As if every request took one more.
    drafts = draft_batch(vocabulary, asked, max(LEAST_CHANCE, cost / (1 + cost)))
    return [tokens[: _worthwhile(chances, cost)] for tokens, chances in drafts]


def _worthwhile(chances: Sequence[float], cost: float) -> int:
    """The length that gives the most tokens for the time.

    At a cost of 0.5, no draft gives 1 token for 1.5. The chances 0.9, 0.5 and 0.4 give 1.9 for 2, then 2.4
    for 2.5, and then 2.8 for 3, which is less. So the length is 2.
    """
    tokens, time = 1.0, 1 + cost
    for length, chance in enumerate(chances):
        if chance * time <= tokens * cost:
            return length
        tokens, time = tokens + chance, time + cost
    return len(chances)
