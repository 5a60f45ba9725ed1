"""One request's grammar, as SGLang's scheduler and its wrapper for reasoning call it."""

from __future__ import annotations

import dataclasses
import weakref
from typing import TYPE_CHECKING, Any

from sglang.srt.constrained.base_grammar_backend import BaseGrammarObject, GrammarRow, GrammarStats
from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend

from tokendex.errors import LimitError
from tokendex.index import fill_bitmasks, most_bytes
from tokendex.servers.generation import Compiled, ServedGeneration
from tokendex.servers.remedies import for_client

if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import NDArray

_FEW_ROWS = 4  # Up to here, gathering the matchers costs more than it saves.


class Grammar(ServedGeneration, BaseGrammarObject):
    origin: tuple[Any, ...]  # What a new one was compiled from, for a frame to be put around it.

    # Our bitmask is XGrammar's, for which SGLang has a kernel on each kind of device.
    allocate_vocab_mask = staticmethod(XGrammarGrammarBackend.allocate_vocab_mask)
    move_vocab_mask = staticmethod(XGrammarGrammarBackend.move_vocab_mask)
    apply_vocab_mask = staticmethod(XGrammarGrammarBackend.apply_vocab_mask)

    def __init__(self, compiled: Compiled, stats: GrammarStats) -> None:
        BaseGrammarObject.__init__(self)
        ServedGeneration.__init__(self, compiled)
        self.grammar_stats = stats
        self._max_new_tokens = 0
        self._reasoner: Any = None

    def set_budget(self, max_new_tokens: int, reasoner: BaseGrammarObject | None) -> None:
        """`reasoner` is the wrapper that holds this grammar off, and so knows how long the thought is."""
        self._max_new_tokens = max_new_tokens
        self._reasoner = None if reasoner is None else weakref.proxy(reasoner)
        self.begin(max_new_tokens)

    def accept_token(self, token: int) -> None:
        if self.terminated:
            return
        if not self.taken:
            self._begin_answer([token])
        if not self.advance(token):
            refusal = f"tokendex: the constraint does not allow token {token} here."
            raise ValueError(for_client(self.failure) if self.failure else refusal)
        self.current_token = token

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        if not self.taken:
            self._begin_answer(tokens)
        if not tokens or self.validate(tokens) < len(tokens):
            return not tokens
        self.current_token = tokens[-1]
        return self.advance_all(tokens)

    def is_terminated(self) -> bool:
        return self.terminated

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        if not self.taken:
            self._begin_answer([])
        self.fill(vocab_mask.numpy()[idx])

    @staticmethod
    def fill_vocab_mask_batched(entries: list[GrammarRow], vocab_mask: torch.Tensor) -> None:
        """Rows that are not listed stay as they are."""
        rows = vocab_mask.numpy()
        if len(entries) > _FEW_ROWS and _fill_in_one_call(entries, rows):
            return
        for row, grammar in entries:
            if type(grammar) is Grammar:
                grammar.fill(rows[row])
            else:
                grammar.fill_vocab_mask(vocab_mask, row)

    def copy(self) -> Grammar:
        """For another request: SGLang's own grammars also copy to their start."""
        stats = dataclasses.replace(self.grammar_stats, is_cache_hit=True, tree_traversal_time=[])
        return Grammar(self.compiled, stats)

    def memory_size_bytes(self) -> int:
        return most_bytes(self.constraint.index)

    def _begin_answer(self, sampled: list[int]) -> None:
        """`sampled` may come from a thought's mask or from a prefill server. A wrapper has counted them."""
        if self._reasoner is not None:
            self.begin(self._max_new_tokens - self._reasoner._num_accepted + len(sampled), sampled)
        elif self.validate(sampled) < len(sampled):
            self.begin(self._max_new_tokens, sampled)


def grammar_of(req: Any) -> Grammar | None:
    """Ours, also within the wrapper for reasoning."""
    grammar = getattr(req.grammar, "grammar", req.grammar)
    return grammar if isinstance(grammar, Grammar) else None


def _fill_in_one_call(entries: list[GrammarRow], rows: NDArray[np.int32]) -> bool:
    """False where there are other rows between ours, or where one is too costly and must fail alone."""
    matchers = [
        grammar.matcher
        for place, (row, grammar) in enumerate(entries)
        if row == place and type(grammar) is Grammar and grammar.failure is None
    ]
    if len(matchers) < len(entries):
        return False
    try:
        fill_bitmasks(matchers, rows)
    except LimitError:
        return False
    return True
