"""The free text before a `start_after` marker: what each token does to the search for it."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tokendex.tokenizers import Vocabulary, token_table


class Marker:
    """A search for the first occurrence of `text`. Its state is the number of bytes matched so far.

    Special tokens count by their spelling, so the marker may be one of them, or hold several.
    """

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text = text
        self.vocabulary = vocabulary
        pattern = text.encode(errors="surrogatepass")
        self.found = len(pattern)
        self.forbidden = len(pattern) + 1
        table = _search_table(pattern)
        # [matched, token] -> bytes matched afterwards, `found` or `forbidden`
        self.after = np.empty((self.found, len(vocabulary)), dtype=np.min_scalar_type(self.forbidden))
        # [matched] -> for each token that completes the marker, its bytes past the marker's end
        self.leftovers: list[dict[int, bytes]] = []

        tokens = token_table(vocabulary)
        data, offsets = np.frombuffer(tokens.data, np.uint8), tokens.offsets.astype(np.intp)
        never = [*vocabulary.eos_token_ids, *tokens.unused.tolist()]
        special = set(tokens.special.tolist())
        for matched, (after, stops) in enumerate(_scans(table, data, offsets)):
            after[never] = self.forbidden
            leftovers = {}
            for token in np.flatnonzero(after == self.found).tolist():
                leftover = tokens.data[stops[token] : offsets[token + 1]]
                if leftover and token in special:
                    after[token] = self.forbidden  # its leftover is not text, so no match can start with it
                else:
                    leftovers[token] = leftover
            self.after[matched] = after
            self.leftovers.append(leftovers)

    def ends(self, prompt: NDArray[np.int64]) -> bool:
        """Whether the prompt ends with the marker, whitespace aside."""
        count = self.found + 8
        while True:
            ids = [token for token in prompt[-count:].tolist() if 0 <= token < len(self.vocabulary)]
            tail = b"".join(token_table(self.vocabulary).spelling(token) or b"" for token in ids)
            text = tail.decode(errors="ignore")
            solid = text.rstrip()
            if len(solid) > self.found or count >= len(prompt):
                break
            count *= 4
        if self.text.isspace():
            return self.text in text[len(solid) :]
        return solid.endswith(self.text.rstrip())


@functools.lru_cache(maxsize=8)
def marker_for(text: str, vocabulary: Vocabulary) -> Marker:
    return Marker(text, vocabulary)


def _search_table(pattern: bytes) -> NDArray[np.intp]:
    """Knuth, Morris and Pratt's automaton: [bytes matched, byte] -> bytes matched."""
    table = np.zeros((len(pattern), 256), dtype=np.intp)
    fallback = 0
    for matched, byte in enumerate(pattern):
        table[matched] = table[fallback]
        fallback = int(table[fallback, byte])
        table[matched, byte] = matched + 1
    return table


def _scans(
    table: NDArray[np.intp], data: NDArray[np.uint8], offsets: NDArray[np.intp]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """From each state in turn, read each token until it ends or completes the marker.

    Yields the state and the offset that each token reached.
    """
    starts, ends = offsets[:-1], offsets[1:]
    empty = starts == ends
    spelt = np.flatnonzero(~empty)
    first_bytes = data[starts[spelt]]
    base = np.zeros(len(starts), dtype=np.intp), starts
    for matched, row in enumerate(table):
        # A token whose first byte leads where it does from state 0 ends as it does from there.
        reading = spelt[(row != table[0])[first_bytes]] if matched else spelt
        states, stops = base[0].copy(), base[1].copy()
        states[empty] = states[reading] = matched
        stops[reading] = starts[reading]
        while len(reading):
            place = stops[reading]
            states[reading] = reached = table[states[reading], data[place]]
            stops[reading] = place = place + 1
            reading = reading[(reached < len(table)) & (place < ends[reading])]
        if not matched:
            base = states.copy(), stops
        yield states, stops
