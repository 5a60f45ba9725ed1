"""Any tokenizer to a `Vocabulary`: each token's exact bytes, and a fingerprint of them."""

from tokendex.tokenizers.digest import digest_parts
from tokendex.tokenizers.ids import TokenIds, sorted_ids
from tokendex.tokenizers.vocabulary import TokenizerLike, Vocabulary, VocabularyShelf, resolve_vocabulary

__all__ = [
    "TokenIds",
    "TokenizerLike",
    "Vocabulary",
    "VocabularyShelf",
    "digest_parts",
    "resolve_vocabulary",
    "sorted_ids",
]
