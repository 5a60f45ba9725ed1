"""Any tokenizer to a `Vocabulary`: each token's exact bytes, and a fingerprint of them."""

from tokendex.tokenizers.resolve import VocabularyShelf, resolve_vocabulary
from tokendex.tokenizers.vocabulary import TokenIds, TokenizerLike, Vocabulary

__all__ = ["TokenIds", "TokenizerLike", "Vocabulary", "VocabularyShelf", "resolve_vocabulary"]
