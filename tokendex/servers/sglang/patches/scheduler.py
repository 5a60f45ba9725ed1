"""SGLang shows a back end no request, so these wrap the methods that have one."""

from __future__ import annotations

import contextlib
import re
from http import HTTPStatus
from typing import Any

from sglang.srt.constrained.base_grammar_backend import BaseGrammarBackend
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.managers.req import Req
from sglang.srt.managers.req_types import (
    FINISH_ABORT,
    FINISH_LENGTH,
    FINISH_MATCHED_STR,
    FINISH_MATCHED_TOKEN,
)

from tokendex.servers.patching import Function, Patches
from tokendex.servers.remedies import for_client
from tokendex.servers.sglang.grammar import Grammar, grammar_of
from tokendex.servers.stops import stop_string_ends

patches = Patches()
patches.need(BaseGrammarBackend, "get_request_grammar_key")


@patches.wrap(GrammarManager)
def process_req_with_grammar(original: Function, self: Any, req: Any) -> Any:
    """A request's stop tokens are EOS ids, so the compile and SGLang's cache of grammars need them."""
    self.grammar_backend.stop_token_ids = frozenset(req.sampling_params.stop_token_ids or ())
    return original(self, req)


@patches.wrap(GrammarManager)
def _apply_request_reasoning_config(original: Function, self: Any, req: Any) -> None:
    """A grammar is not told its budget. This is called once the request has one, compiled or cached."""
    original(self, req)
    if grammar := grammar_of(req):
        reasoner = None if grammar is req.grammar else req.grammar
        grammar.set_budget(req.sampling_params.max_new_tokens, reasoner)


@patches.wrap(Req)
def request_finish(original: Function, self: Any, reason: Any) -> None:
    """A step that is too costly is the request's fault, where SGLang reports an internal error."""
    grammar = grammar_of(self)
    failure = for_client(grammar.failure) if grammar and grammar.failure else None
    if failure and isinstance(reason, FINISH_ABORT) and failure in reason.message:
        reason = FINISH_ABORT(failure, HTTPStatus.BAD_REQUEST, "BadRequestError")
    original(self, reason)


@patches.wrap(Req)
def update_finish_state(original: Function, self: Any, new_accepted_len: int = 1) -> None:
    """SGLang reports `stop` for any EOS or stop string. A cut is `length`."""
    original(self, new_accepted_len)
    reason, output = self.finished_reason, self.output_ids
    if (
        not hasattr(reason, "matched")
        or isinstance(reason, FINISH_LENGTH)
        or not (grammar := grammar_of(self))
    ):
        return
    # The token of a prefill, also a preempted request's second one, reaches the grammar only after this.
    is_ahead = _tokens_seen(self) < len(output) and not grammar.terminated and _accepts(self, output[-1])
    stops = _stop_strings(self, new_accepted_len)
    ends = stop_string_ends(grammar.constraint.index.vocabulary, output, new_accepted_len, stops)
    length = self.finished_len or len(output)  # A step that checks a draft can go on past a stop.
    if grammar.is_cut([len(output) - length] if ends is None else ends):
        self.finished_reason = FinishCut(length, reason.matched)
    if is_ahead:
        self.grammar.rollback(1)


@patches.wrap(Req)
def reset_for_retract(original: Function, self: Any) -> None:
    """A preempted request whose prompt is embeddings loses its output, and its grammar would go on."""
    original(self)
    if not self.output_ids and grammar_of(self):
        self.grammar.rollback(_tokens_seen(self))


class FinishCut(FINISH_LENGTH):
    """It still names the EOS or stop string, which the detokenizer then keeps out of the text."""

    def __init__(self, length: int, matched: int | str) -> None:
        super().__init__(length)
        self.matched = matched

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "matched": self.matched}


def _stop_strings(req: Any, fresh: int) -> list[str]:
    """The text that stopped a request, if no token did."""
    reason = req.finished_reason
    if isinstance(reason, FINISH_MATCHED_TOKEN):
        return []
    found = not isinstance(reason, FINISH_MATCHED_STR) and re.search(reason.matched, req.tail_str(fresh))
    return [found[0] if found else reason.matched]


def _tokens_seen(req: Any) -> int:
    """With those of the thought."""
    return int(req.grammar.taken if isinstance(req.grammar, Grammar) else req.grammar._num_accepted)


def _accepts(req: Any, token: int) -> bool:
    before = _tokens_seen(req)
    with contextlib.suppress(ValueError):
        req.grammar.accept_token(token)
    return _tokens_seen(req) > before
