"""From whatever the user passes as a tokenizer to its `Vocabulary`."""

from __future__ import annotations

from typing import Protocol

from tokendex.errors import TokenizerError
from tokendex.tokenizers.vocabulary import TokenIds, TokenizerLike, Vocabulary


class VocabularyShelf(Protocol):
    """Keeps vocabularies between processes, under digests of their tokenizers. Neither method raises."""

    def recall(self, digest: str) -> Vocabulary | None: ...

    def remember(self, digest: str, vocabulary: Vocabulary) -> None: ...


def resolve_vocabulary(
    tokenizer: TokenizerLike,
    eos_token_ids: TokenIds | None = None,
    *,
    revision: str | None = None,
    shelf: VocabularyShelf | None = None,
) -> Vocabulary:
    if isinstance(tokenizer, Vocabulary):
        return tokenizer if eos_token_ids is None else tokenizer._with_eos(eos_token_ids)
    raise TokenizerError(f"Cannot read a {type(tokenizer).__name__}. Pass a Vocabulary.")
