"""Any tokenizer to a `Vocabulary`: each token's exact bytes, and a fingerprint of them.

Only `Vocabulary` is public, as `tokendex.Vocabulary`. Our other packages read its tokens through a
`TokenTable`, and tell it from others by its `Identity`.
"""

from tokendex.tokenizers.digest import digest_parts as digest_parts
from tokendex.tokenizers.ids import TokenIds as TokenIds
from tokendex.tokenizers.ids import sorted_ids as sorted_ids
from tokendex.tokenizers.table import SharedTokens as SharedTokens
from tokendex.tokenizers.table import TokenTable as TokenTable
from tokendex.tokenizers.vocabulary import TokenizerLike as TokenizerLike
from tokendex.tokenizers.vocabulary import Vocabulary as Vocabulary
from tokendex.tokenizers.vocabulary import VocabularyStore as VocabularyStore
from tokendex.tokenizers.vocabulary import identity_of as identity_of
from tokendex.tokenizers.vocabulary import load_tokenizer as load_tokenizer
from tokendex.tokenizers.vocabulary import resolve_vocabulary as resolve_vocabulary
from tokendex.tokenizers.vocabulary import token_table as token_table
from tokendex.tokenizers.vocabulary import vocabulary_from_bytes as vocabulary_from_bytes
from tokendex.tokenizers.vocabulary import vocabulary_to_bytes as vocabulary_to_bytes
from tokendex.tokenizers.vocabulary import with_label as with_label
from tokendex.tokenizers.vocabulary import with_token_ids as with_token_ids
