"""First tokens that a constraint knows nothing of: one that heals the prompt, or that opens a thought."""

from __future__ import annotations

import functools

import numpy as np

from tokendex.generation.masks import Mask, from_flags, to_flags
from tokendex.index import Index, engine_of
from tokendex.tokenizers import Vocabulary, token_table


@functools.lru_cache(maxsize=8)  # Prompts often end alike, and half of all tokens begin with a space.
def healing_tokens(
    vocabulary: Vocabulary, last: int, index: Index | None, leading_space: bool
) -> dict[int, int | None]:
    """The tokens that go on from where `last` ends, each with the index's state after what it adds."""
    longer = _longer_tokens(vocabulary, last)
    if index is None:
        return dict.fromkeys(longer)
    after_bytes = engine_of(index).after_bytes
    states = {token: after_bytes(rest.removeprefix(b" " * leading_space)) for token, rest in longer.items()}
    return {token: state for token, state in states.items() if state is not None}


def mask_with(vocabulary: Vocabulary, tokens: list[int], beside: Mask = b"\0") -> Mask:
    allowed = to_flags(beside, len(vocabulary))
    allowed[tokens] = True
    return from_flags(allowed)


def may_begin_with(index: Index, spaces: bytes) -> bool:
    runs = engine_of(index).byte_runs(index.initial_state)
    return any(first <= byte < stop for first, stop, _ in runs for byte in spaces)


def _longer_tokens(vocabulary: Vocabulary, token: int) -> dict[int, bytes]:
    """What each token adds that begins with this one's bytes."""
    table = token_table(vocabulary)
    start, data, offsets = table.spelling(token) or b"", np.frombuffer(table.data, np.uint8), table.offsets
    found = table.ids()
    found = found[offsets[found + 1] - offsets[found] > len(start)]
    for place, byte in enumerate(start):
        found = found[data[offsets[found] + place] == byte]
    return {longer: text[len(start) :] for longer, text in table.texts(found).items()}
