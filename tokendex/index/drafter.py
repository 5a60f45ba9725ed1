"""Drafts: the tokens that a model is likely to write next, for it to check in one pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tokendex._core import Matcher
from tokendex.index.index import Index
from tokendex.tokenizers import TokenizerLike, Vocabulary

Context: TypeAlias = Sequence[int] | NDArray[np.integer[Any]]

# A token is drafted if it is kept at least so often. That makes about two positions for each token.
LEAST_CHANCE = 0.15


class Draft(NamedTuple):
    tokens: list[int]
    chances: list[float]  # For each token, that it and all before it are kept. They never rise.


class Drafter:
    """Guesses how the generations of an index go on. It remembers nothing, so any threads can share one."""

    def __init__(self, index: Index, tokenizer: TokenizerLike) -> None:
        self._index = index

    def propose(self, matcher: Matcher | None, context: Context, max_tokens: int) -> list[int]:
        """Up to so many tokens that the matcher allows. `context` is the prompt's ids and those generated."""
        return draft_batch(self._index.vocabulary, [(matcher, context, max_tokens)])[0].tokens


def draft_batch(
    vocabulary: Vocabulary,
    rows: Iterable[tuple[Matcher | None, Context, int]],
    least_chance: float = LEAST_CHANCE,
) -> list[Draft]:
    """A draft for each row of a matcher, a context and the most tokens. With no matcher, the text is free."""
    drafts = []
    for matcher, context, max_tokens in rows:
        ids = [int(token) for token in context]
        end = next((end for end in range(len(ids) - 1, 1, -1) if ids[end - 2 : end] == ids[-2:]), len(ids))
        tokens = ids[end : end + max_tokens]
        tokens = tokens[: matcher.validate(tokens)] if matcher else tokens
        chances = [chance for i in range(len(tokens)) if (chance := 0.8 ** (i + 1)) >= least_chance]
        drafts.append(Draft(tokens[: len(chances)], chances))
    return drafts
