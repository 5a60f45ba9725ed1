"""Any tokenizer to a `Vocabulary`: each token's exact bytes, and a fingerprint of them.

Only `Vocabulary` is public, as `tokendex.Vocabulary`. The rest is for our other packages.
"""

from tokendex.tokenizers.access import (
    TokenTable,
    token_bytes,
    token_table,
    token_text,
    vocabulary_digests,
    vocabulary_from_bytes,
    vocabulary_label,
    vocabulary_to_bytes,
    with_label,
    with_token_ids,
)
from tokendex.tokenizers.digest import digest_parts
from tokendex.tokenizers.ids import TokenIds, sorted_ids
from tokendex.tokenizers.text import SharedTokens, TokenText
from tokendex.tokenizers.vocabulary import TokenizerLike, Vocabulary, VocabularyStore, resolve_vocabulary

__all__ = [
    "SharedTokens",
    "TokenIds",
    "TokenTable",
    "TokenText",
    "TokenizerLike",
    "Vocabulary",
    "VocabularyStore",
    "digest_parts",
    "resolve_vocabulary",
    "sorted_ids",
    "token_bytes",
    "token_table",
    "token_text",
    "vocabulary_digests",
    "vocabulary_from_bytes",
    "vocabulary_label",
    "vocabulary_to_bytes",
    "with_label",
    "with_token_ids",
]
