"""What `tokendex show` asks of an index: sample outputs, and where a text stops matching."""

from __future__ import annotations

import contextlib
import random
from typing import NamedTuple

import numpy as np

from tokendex.cli.inspection.deadline import Deadline
from tokendex.cli.inspection.symbols import Symbols, character_regex
from tokendex.errors import LimitError
from tokendex.frontends.expression import Limits, SpecialTokens, charsets
from tokendex.index import Index, Source, compile_source, engine_of, tokens_in
from tokendex.tokenizers import Vocabulary, token_table

_SPARE_TOKENS = 12  # How far a sample may wander beyond the shortest match.
_LONGEST_SAMPLE = 1000  # In tokens.


def samples(index: Index, count: int) -> list[str]:
    """Up to this many distinct matches, of tokens drawn at random. They are the same on every run."""
    rng, found, deadline = random.Random(0), dict[str, None](), Deadline()
    least = engine_of(index).least_tokens(index.initial_state)
    for _ in range(4 * count if least <= _LONGEST_SAMPLE else 0):
        with contextlib.suppress(LimitError):  # Another way through an ambiguous grammar may be cheaper.
            found[_sample(index, least + rng.randrange(_SPARE_TOKENS), rng, deadline)] = None
        if len(found) == count:
            break
    return list(found)


def _sample(index: Index, budget: int, rng: random.Random, deadline: Deadline) -> str:
    """A special token stands as its text. So does the EOS, if the match cannot end without it."""
    matcher, texts = index.matcher(budget), []
    words = np.empty(token_table(index.vocabulary).mask_words, np.int32)
    while not matcher.is_finished():
        deadline.check()
        matcher.fill_bitmask(words)
        allowed = tokens_in(words)
        token = int(allowed[rng.randrange(len(allowed))])
        if not (matcher.is_accepting() and token in index.vocabulary.eos_token_ids):
            texts.append(token_table(index.vocabulary).spelling(token) or b"")
        matcher.advance(token)
    return b"".join(texts).decode(errors="replace")


def whole_pattern(index: Index, source: Source, limits: Limits | None) -> Index:
    """An index with all that the pattern allows. A compile drops what its vocabulary cannot spell."""
    vocabulary = index.vocabulary
    missing = sorted({bytes([byte]) for byte in range(256)} - _token_texts(vocabulary))
    if not missing:
        return index
    # The others keep their ids, since a grammar or a structure may name one.
    tokens = [token_table(vocabulary).spelling(token) for token in range(len(vocabulary))]
    wider = Vocabulary(tokens + missing, vocabulary.eos_token_ids, token_table(vocabulary).special.tolist())
    return compile_source(source, wider, limits)


class Trace(NamedTuple):
    verdict: str  # "match", "unfinished", "mismatch", or "unspellable" if only the vocabulary is in the way
    position: int  # How many characters are fine.
    next_characters: str  # As a regex; empty if there are none.
    next_special_tokens: list[str]
    can_end: bool


def trace(symbols: Symbols, vocabulary: Vocabulary, text: str) -> Trace:
    """The symbols are those of `whole_pattern`, and the vocabulary is the user's."""
    position, states, specials = _furthest(symbols, text)
    can_end = any(map(symbols.index.is_accepting, states))
    texts = _token_texts(vocabulary) | specials
    spelt = _spellable(texts, text[:position], is_whole=can_end and position == len(text))
    if spelt < position:
        return Trace("unspellable", spelt, "", [], False)
    verdict = "mismatch" if position < len(text) else "match" if can_end else "unfinished"
    following = charsets.union(*(each for state in states for each in symbols.edges(state).values()))
    return Trace(verdict, position, character_regex(following), symbols.special_names(following), can_end)


def _furthest(symbols: Symbols, text: str) -> tuple[int, set[int], set[bytes]]:
    """How many characters can be read, the states there, and the special tokens that were read on the way.

    The text of a special token may stand for that token or for its characters.
    """
    occurrences: dict[int, list[tuple[int, int]]] = {}
    for start, stop, token in SpecialTokens.of(symbols.index.vocabulary).occurrences(text):
        occurrences.setdefault(start, []).append((stop, token))
    reached, specials = {0: {symbols.index.initial_state}}, set()
    for position, char in enumerate(text):
        for state in reached.get(position, ()):
            if (target := symbols.after_character(state, char)) is not None:
                reached.setdefault(position + 1, set()).add(target)
            for stop, token in occurrences.get(position, ()):
                if (target := symbols.after_special(state, token)) is not None:
                    reached.setdefault(stop, set()).add(target)
                    specials.add(text[position:stop].encode())
    return max(reached), reached[max(reached)], specials


def _token_texts(vocabulary: Vocabulary) -> set[bytes]:
    return {b"", *token_table(vocabulary).texts().values()}


def _spellable(texts: set[bytes], text: str, *, is_whole: bool) -> int:
    """The most characters from the start of the text that tokens cover. The last token may run past the end
    of a text that is not whole."""
    data = text.encode()
    longest, reached = max(map(len, texts)), {0}
    for start in range(len(data)):
        if start in reached:
            stops = range(start + 1, min(start + longest, len(data)) + 1)
            reached.update(stop for stop in stops if data[start:stop] in texts)
    rests = tuple(data[start:] for start in reached if len(data) - start < longest)
    if not is_whole and any(each.startswith(rests) for each in texts):
        return len(text)
    return len(data[: max(reached)].decode(errors="ignore"))
