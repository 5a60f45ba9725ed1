"""Try a text against a structure, with no model's tokenizer."""

from typing import Any

from tokendex.index import Index, compile_structure_index
from tokendex.structures.tags import Format, structural_tag
from tokendex.tokenizers import Vocabulary

_EOS = 256
_BYTES = Vocabulary([*(bytes([byte]) for byte in range(_EOS)), b""], [_EOS])


def byte_index(format: Format, **options: Any) -> Index:
    return compile_structure_index(structural_tag(format), _BYTES, **options)


def accepts(index: Index, text: str) -> bool:
    tokens = [*text.encode(errors="replace"), _EOS]
    return index.matcher().validate(tokens) == len(tokens)
