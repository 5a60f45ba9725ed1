"""A vocabulary's special tokens, as grammars and structures name them or hold them in literals."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tokendex.frontends.expression.builder import EMPTY, Builder, Expr
from tokendex.tokenizers import Vocabulary, token_table

_known: WeakKeyDictionary[Vocabulary, SpecialTokens] = WeakKeyDictionary()


class Occurrence(NamedTuple):
    """Where a text holds the whole text of a special token."""

    start: int
    stop: int
    token: int


class SpecialTokens:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._table = token_table(vocabulary)
        self.size = len(vocabulary)
        self.ids = frozenset(self._table.special.tolist())
        self.eos = frozenset(vocabulary.eos_token_ids)
        self._by_text: dict[str, list[int]] = {}
        for token in sorted(self.ids):
            if text := self.text_of(token):
                self._by_text.setdefault(text, []).append(token)
        lengths: dict[str, set[int]] = {}
        for text in self._by_text:
            lengths.setdefault(text[0], set()).add(len(text))
        self._lengths = {first: sorted(each) for first, each in lengths.items()}
        self._firsts = re.compile("|".join(map(re.escape, lengths)) or "(?!)")

    @staticmethod
    def of(vocabulary: Vocabulary) -> SpecialTokens:
        if (found := _known.get(vocabulary)) is None:
            found = _known[vocabulary] = SpecialTokens(vocabulary)
        return found

    def text_of(self, token: int) -> str:
        """Of any token, special or not. It is empty unless the token is whole characters."""
        if 0 <= token < self.size:
            start, stop = self._table.offsets[token : token + 2].tolist()
            with suppress(UnicodeDecodeError):
                return self._table.data[start:stop].decode()
        return ""

    def named(self, text: str) -> list[int]:
        """The special tokens that have this text."""
        return self._by_text.get(text, [])

    def ordinary(self, text: str) -> list[int]:
        """The other tokens that have this text, as `<think>` has in some vocabularies."""
        data, offsets, wanted = self._table.data, self._table.offsets, text.encode("utf-8", "surrogatepass")
        lengths = offsets[1:] - offsets[:-1]
        alike = (lengths == len(wanted)).nonzero()[0] if wanted else lengths[:0]
        for place, byte in enumerate(wanted):
            alike = alike[np.frombuffer(data, np.uint8)[offsets[alike] + place] == byte]
            if not len(alike):
                break
        return [token for token in alike.tolist() if token not in self.ids]

    def occurrences(self, text: str) -> Iterator[Occurrence]:
        """By where they start."""
        for found in self._firsts.finditer(text):
            start = found.start()
            for length in self._lengths[found[0]]:
                if start + length <= len(text):
                    for token in self._by_text.get(text[start : start + length], ()):
                        yield Occurrence(start, start + length, token)

    def any_but(self, builder: Builder, ids: Iterable[int]) -> Expr:
        """One token that is text, and none of these."""
        gaps = pairwise([-1, *sorted(set(ids)), self.size])
        return builder.choice([builder.tokens(low + 1, high - 1) for low, high in gaps if high - low > 1])

    def literal(self, builder: Builder, text: str, tail: Expr = EMPTY) -> Expr:
        """The text and then the tail. A special token may stand for its own text within it."""
        tokens: dict[int, list[Occurrence]] = {}
        for occurrence in self.occurrences(text):
            tokens.setdefault(occurrence.start, []).append(occurrence)
            tokens.setdefault(occurrence.stop, [])
        after, stop = {len(text): tail}, len(text)
        for start in sorted({0, *tokens} - {stop}, reverse=True):
            spelt = builder.literal(text[start:stop], False, after[stop])
            whole = [
                builder.concat(builder.special(each.token), after[each.stop])
                for each in tokens.get(start, ())
            ]
            after[start], stop = builder.choice([spelt, *whole]) if whole else spelt, start
        return after[0]

    def literals(self, builder: Builder, options: Iterable[tuple[str, Expr]]) -> Expr:
        """Any of the texts, each with its tail. A special token with which several begin is read once."""
        rests: dict[str, list[tuple[str, Expr]]] = {}
        texts = []
        for text, tail in options:
            cut = 0
            for start, stop, _ in self.occurrences(text):
                if 0 < cut <= start:
                    break
                cut = max(cut, stop)
            if cut:
                rests.setdefault(text[:cut], []).append((text[cut:], tail))
            else:
                texts.append(builder.literal(text, False, tail))
        for head, ((rest, tail), *others) in rests.items():
            after = self.literals(builder, rests[head]) if others else self.literal(builder, rest, tail)
            texts.append(self.literal(builder, head, after))
        return builder.choice(texts)
