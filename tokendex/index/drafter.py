"""Drafts: the tokens that a model is likely to write next, for it to check in one pass."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tokendex import _core
from tokendex._core import Matcher
from tokendex.errors import TokenizerError, UsageError
from tokendex.index.index import Index
from tokendex.tokenizers import TokenizerLike, Vocabulary, resolve_vocabulary, token_table

Context: TypeAlias = Sequence[int] | NDArray[np.integer[Any]]

# A token is drafted if it is kept at least so often. That makes about two positions for each token.
LEAST_CHANCE = 0.06


class Draft(NamedTuple):
    tokens: list[int]
    chances: list[float]  # For each token, that it and all before it are kept. They never rise.


class Drafter:
    """Guesses how the generations of an index go on. It remembers nothing, so any threads can share one."""

    __slots__ = ("_vocabulary",)

    def __init__(self, index: Index, tokenizer: TokenizerLike) -> None:
        if not isinstance(index, Index):
            raise UsageError(
                f"A {type(index).__name__} is no index", remedy="Pass what get_json_index or its like gives"
            )
        self._vocabulary = index.vocabulary
        given = resolve_vocabulary(tokenizer, index.vocabulary.eos_token_ids)
        if token_table(given).shared.digest != token_table(index.vocabulary).shared.digest:
            raise TokenizerError(
                "The index was compiled for other tokens than this tokenizer has",
                remedy="Pass the tokenizer that it was compiled with, or index.vocabulary",
            )

    def propose(self, matcher: Matcher | None, context: Context, max_tokens: int) -> list[int]:
        """Up to so many tokens that the matcher allows, or with None of free text. Nothing changes.

        `context` is the prompt's ids, and then those that were generated.
        """
        tokens = token_table(self._vocabulary).mask_cache
        return _core.draft(tokens, [(matcher, context, max_tokens)], LEAST_CHANCE)[0][0]


def draft_batch(
    vocabulary: Vocabulary,
    rows: Iterable[tuple[Matcher | None, Context, int]],
    least_chance: float = LEAST_CHANCE,
) -> list[Draft]:
    """A draft for each row of a matcher or None, a context and the most tokens. Several release the GIL."""
    return [
        Draft(*each) for each in _core.draft(token_table(vocabulary).mask_cache, list(rows), least_chance)
    ]
