"""An index's automaton read a symbol at a time. A symbol is a character or a special token."""

from __future__ import annotations

import functools

import numpy as np

from tokendex.cli.inspection.characters import Characters, describe_characters
from tokendex.frontends.expression import CHARACTERS, QUOTED, CharSet, SpecialTokens, charsets
from tokendex.index import Index, Source
from tokendex.tokenizers import token_table

SPECIAL = 2 * QUOTED  # A special token's symbol is this and its id.
_MOST_NAMED = 3  # Special tokens in a description.


class Symbols:
    """The index's vocabulary must have a token for every byte."""

    def __init__(self, index: Index, source: Source) -> None:
        self.index = index
        self._characters = Characters(index)
        self._specials = SpecialTokens.of(index.vocabulary)
        # Only those have special tokens, and can be ambiguous. A structure may hold a grammar.
        self.is_grammar = source.kind in ("grammar", "structure")
        self._ids = token_table(index.vocabulary).special.astype(np.intp)
        self._words = np.empty(token_table(index.vocabulary).mask_words, np.int32)

    def edges(self, state: int) -> dict[int, CharSet]:
        """Each state that one symbol leads to, with the symbols that do."""
        edges = self._characters.edges(state)
        if not self.is_grammar:
            return edges
        self.index.fill_bitmask(state, self._words)
        spans: dict[int, list[tuple[int, int]]] = {}
        for token in self._ids[self._words[self._ids >> 5] >> (self._ids & 31) & 1 == 1].tolist():
            if (target := self.after_special(state, token)) is not None:
                spans.setdefault(target, []).append((SPECIAL + token, SPECIAL + token + 1))
        for target, tokens in spans.items():
            edges[target] = edges.get(target, ()) + charsets.from_spans(tokens)
        return edges

    def after_character(self, state: int, char: str) -> int | None:
        """Not by `edges`: where items must be distinct, an edge leads where its first character does."""
        for byte in char.encode(errors="surrogatepass"):
            if (after := self.index.next_state(state, self._byte_tokens[byte])) is None:
                return None
            state = after
        return state

    @functools.cached_property
    def _byte_tokens(self) -> dict[int, int]:
        texts = token_table(self.index.vocabulary).texts()
        return {text[0]: token for token, text in texts.items() if len(text) == 1}

    def after_special(self, state: int, token: int) -> int | None:
        """An EOS is a symbol only where the match cannot end without it."""
        if token in self._specials.eos and self.index.is_accepting(state):
            return None
        return self.index.next_state(state, token)

    def special_names(self, symbols: CharSet) -> list[str]:
        """The text of each special token among them, or else its id."""
        spans = (range(max(start - SPECIAL, 0), stop - SPECIAL) for start, stop in charsets.spans(symbols))
        return [self._specials.text_of(token) or str(token) for span in spans for token in span]


def character_regex(symbols: CharSet) -> str:
    """The characters among them, as a regex writes them. It is empty if there are none."""
    chars = charsets.intersection(symbols, CHARACTERS)
    return describe_characters(chars) if chars else ""


def described(characters: str, special_names: list[str]) -> list[str]:
    """Each choice, for people: a space is made visible, and a special token stands between « and »."""
    names = [f"«{name}»" for name in special_names[:_MOST_NAMED]]
    if (more := len(special_names) - _MOST_NAMED) > 0:
        names.append(f"«{more:,} more»")
    return [characters.replace(" ", "␣")] * bool(characters) + names
