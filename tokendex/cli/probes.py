"""What `tokendex show` asks of an index: sample outputs, and where a text stops matching."""

from __future__ import annotations

import random
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokendex.expression import Limits, charsets
from tokendex.index import (
    Characters,
    Index,
    Source,
    compile_source,
    describe_characters,
    least_tokens,
    tokens_in,
)
from tokendex.tokenizers import Vocabulary, token_text

_SPARE_TOKENS = 12  # How far a sample may wander beyond the shortest match.
_LONGEST_SAMPLE = 1000  # In tokens.


def samples(index: Index, count: int) -> list[str]:
    """Up to this many distinct matches, of tokens drawn at random. They are the same on every run."""
    rng, found = random.Random(0), dict[str, None]()
    least = least_tokens(index, index.initial_state)
    words = np.empty(token_text(index.vocabulary).mask_words, np.int32)
    for _ in range(4 * count if least <= _LONGEST_SAMPLE else 0):
        matcher, tokens = index.matcher(least + rng.randrange(_SPARE_TOKENS)), list[int]()
        while not matcher.is_finished():
            matcher.fill_bitmask(words)
            allowed = tokens_in(words)
            tokens.append(int(allowed[rng.randrange(len(allowed))]))
            matcher.advance(tokens[-1])
        found[index.vocabulary.decode(tokens)] = None
        if len(found) == count:
            break
    return list(found)


def whole_pattern(index: Index, source: Source, limits: Limits | None) -> Index:
    """An index with all that the pattern allows. A compile drops what its vocabulary cannot spell."""
    singles = [bytes([byte]) for byte in range(256)]
    if _token_texts(index.vocabulary).issuperset(singles):
        return index
    return compile_source(source, Vocabulary([*singles, b"<eos>"], len(singles)), limits)


class Trace(NamedTuple):
    verdict: str  # "match", "unfinished", "mismatch", or "unspellable" if only the vocabulary is in the way
    position: int  # How many characters are fine.
    next_characters: str  # As a regex; empty if there are none.
    can_end: bool


def trace(index: Index, vocabulary: Vocabulary, text: str) -> Trace:
    """`index` is from `whole_pattern`, and the vocabulary is the user's."""
    characters, state, position = Characters(index), index.initial_state, 0
    edges = characters.edges(state)
    for char in text:
        one = charsets.of(char)
        following = [target for target, chars in edges.items() if charsets.intersection(chars, one)]
        if not following:
            break
        state, position = following[0], position + 1
        edges = characters.edges(state)
    can_end = index.is_accepting(state)
    spelt = _spellable(vocabulary, text[:position], is_whole=can_end and position == len(text))
    if spelt < position:
        return Trace("unspellable", spelt, "", False)
    verdict = "mismatch" if position < len(text) else "match" if can_end else "unfinished"
    return Trace(
        verdict, position, describe_characters(charsets.union(*edges.values())) if edges else "", can_end
    )


def _token_texts(vocabulary: Vocabulary) -> set[bytes]:
    texts = token_text(vocabulary)
    return {texts.data[start:stop] for start, stop in pairwise(texts.offsets.tolist())}


def _spellable(vocabulary: Vocabulary, text: str, *, is_whole: bool) -> int:
    """The most characters from the start of the text that tokens cover. The last token may run past the end
    of a text that is not whole."""
    data, pieces = text.encode(), _token_texts(vocabulary)
    longest, reached = max(map(len, pieces)), {0}
    for start in range(len(data)):
        if start in reached:
            stops = range(start + 1, min(start + longest, len(data)) + 1)
            reached.update(stop for stop in stops if data[start:stop] in pieces)
    rests = tuple(data[start:] for start in reached if len(data) - start < longest)
    if not is_whole and any(piece.startswith(rests) for piece in pieces):
        return len(text)
    return len(data[: max(reached)].decode(errors="ignore"))
