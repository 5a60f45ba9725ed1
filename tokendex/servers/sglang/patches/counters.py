"""For the counters, in the scheduler."""

from __future__ import annotations

from typing import Any

from sglang.srt.constrained.base_grammar_backend import BaseGrammarBackend
from sglang.srt.managers.req import Req
from sglang.srt.managers.req_types import FINISH_ABORT, FINISH_LENGTH

from tokendex.servers.metrics import count, count_servers_hit
from tokendex.servers.patching import Function, Patches
from tokendex.servers.remedies import is_refusal
from tokendex.servers.sglang.grammar import Grammar

patches = Patches()


@patches.wrap(BaseGrammarBackend)
def get_cached_or_future_value(original: Function, self: Any, *more: Any, **named: Any) -> Any:
    """A hit in SGLang's own cache of grammars is a look-up that compiled nothing too."""
    grammar, is_hit = original(self, *more, **named)
    if is_hit and _is_ours(grammar):
        count_servers_hit()
    return grammar, is_hit


@patches.wrap(Req)
def request_finish(original: Function, self: Any, reason: Any) -> None:
    """SGLang keeps a refused grammar as it does any other, so a back end sees only the first such request."""
    if self.to_finish is None and isinstance(reason, FINISH_ABORT) and is_refusal(reason.message):
        count("refusals")
    original(self, reason)


@patches.wrap(Req)
def update_finish_state(original: Function, self: Any, *more: Any, **named: Any) -> None:
    """A grammar is not told how its request ended."""
    was_finished = self.finished()
    original(self, *more, **named)
    if not was_finished and isinstance(self.finished_reason, FINISH_LENGTH) and _is_ours(self.grammar):
        count("cut_answers")


def _is_ours(grammar: object) -> bool:
    """Also within the wrapper for reasoning."""
    return isinstance(getattr(grammar, "grammar", grammar), Grammar)
