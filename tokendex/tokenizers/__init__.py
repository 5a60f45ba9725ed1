"""Any tokenizer to a `Vocabulary`: each token's exact bytes, and a fingerprint of them.

Only `Vocabulary` is public, as `tokendex.Vocabulary`. Our other packages read its tokens through a
`TokenTable`, and tell it from others by its `Identity`.
"""

from tokendex.tokenizers.digest import digest_parts
from tokendex.tokenizers.ids import TokenIds, sorted_ids
from tokendex.tokenizers.table import SharedTokens, TokenTable
from tokendex.tokenizers.vocabulary import (
    Identity,
    TokenizerLike,
    Vocabulary,
    VocabularyStore,
    identity_of,
    resolve_vocabulary,
    token_table,
    vocabulary_from_bytes,
    vocabulary_to_bytes,
    with_label,
    with_token_ids,
)

__all__ = [
    "Identity",
    "SharedTokens",
    "TokenIds",
    "TokenTable",
    "TokenizerLike",
    "Vocabulary",
    "VocabularyStore",
    "digest_parts",
    "identity_of",
    "resolve_vocabulary",
    "sorted_ids",
    "token_table",
    "vocabulary_from_bytes",
    "vocabulary_to_bytes",
    "with_label",
    "with_token_ids",
]
