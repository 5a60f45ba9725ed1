"""How many tokens each state needs to finish, for generation that must close within a budget."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import FINISHED
from tokendex.automaton.limits import Budget, Limits
from tokendex.index.distances import distances, token_edges
from tokendex.index.effect_walk import walk_effects
from tokendex.index.machine import Machine
from tokendex.index.sparse_walk import walk_sparsely
from tokendex.index.tables import Tables
from tokendex.tokenizers import Vocabulary

_MOST_REMEMBERED = 128


class Deadlines:
    """Made on first use: it walks the vocabulary from every state, which a compile avoids."""

    def __init__(self, tables: Tables, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._trie = vocabulary, vocabulary._text.trie
        # The index exists, so its size has been accepted already.
        self._machine = machine = Machine(tables.automaton(), Budget(Limits(max_work=2**62)))
        mask_ids = np.asarray(tables.mask_ids)
        live, self._accepting = mask_ids != 0, mask_ids & 1 != 0
        sources, targets = token_edges(machine, self._trie, live.nonzero()[0])
        # [state] -> tokens, EOS included. Beyond any budget for a state that is not live.
        self._least = distances(self._accepting, sources, targets, machine.budget) + 1
        self._ample = np.ones(machine.size, np.int32)  # [state] -> the least budget that forbids no token
        allowed = live.take(targets)
        np.maximum.at(self._ample, sources[allowed], self._least.take(targets[allowed]) + 1)
        self._masks: dict[tuple[int, int], NDArray[np.int32]] = {}

    def least_tokens(self, state: int) -> int:
        """The fewest tokens that finish a match from the state, EOS included."""
        return int(self._least.item(state))

    def mask(self, state: int, tokens_left: int) -> NDArray[np.int32] | None:
        """The tokens after which a match and its EOS fit in `tokens_left` tokens, this one included. Where
        none fits, those that finish soonest. None if that is the state's ordinary mask."""
        tokens_left = max(tokens_left, self.least_tokens(state))
        if tokens_left >= self._ample.item(state) or state == FINISHED:
            return None
        words = self._masks.get((state, tokens_left))
        if words is None:
            allowed, starts = np.zeros(len(self._vocabulary), np.bool_), np.array([state])
            reached = walk_sparsely(self._machine, self._trie, starts)
            allowed[reached.words] = self._least.take(reached.ends) < tokens_left
            for walked in walk_effects(self._machine, self._trie, starts[reached.given_up]):
                allowed[walked.tokens] = (
                    self._least.take(walked.effects[:, 0]).take(walked.effect_of) < tokens_left
                )
            allowed[list(self._vocabulary.eos_token_ids)] = self._accepting[state]
            words = self._vocabulary._text.pack(allowed).view(np.int32)
            words.flags.writeable = False
            if len(self._masks) >= _MOST_REMEMBERED:
                self._masks.clear()
            self._masks[state, tokens_left] = words
        return words
