"""SGLang shows a back end no request, so these wrap the methods that have one. Each keeps what it did."""

from __future__ import annotations

import functools
from http import HTTPStatus
from typing import Any

from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.managers.req import Req
from sglang.srt.managers.req_types import FINISH_ABORT

from tokendex.processors import for_client
from tokendex.servers.sglang.finish_reasons import report_cut
from tokendex.servers.sglang.grammar import Grammar


@functools.cache
def patch_sglang() -> None:
    admit = GrammarManager.process_req_with_grammar
    configure = GrammarManager._apply_request_reasoning_config
    finish = Req.request_finish
    update = Req.update_finish_state

    def process_req_with_grammar(manager: Any, req: Any) -> Any:
        manager.grammar_backend.stop_token_ids = frozenset(req.sampling_params.stop_token_ids or ())
        return admit(manager, req)

    def _apply_request_reasoning_config(manager: Any, req: Any) -> None:
        """It is called once the request has its grammar, compiled or cached."""
        configure(manager, req)
        if (grammar := _grammar_of(req)) is not None:
            grammar.set_budget(
                req.sampling_params.max_new_tokens, None if grammar is req.grammar else req.grammar
            )

    def request_finish(req: Any, reason: Any) -> None:
        """A step that is too costly is the request's fault, where SGLang reports an internal error."""
        grammar = _grammar_of(req)
        failure = grammar and grammar.failure and for_client(grammar.failure)
        if failure and isinstance(reason, FINISH_ABORT) and failure in reason.message:
            reason = FINISH_ABORT(failure, HTTPStatus.BAD_REQUEST, "BadRequestError")
        finish(req, reason)

    def update_finish_state(req: Any, new_accepted_len: int = 1) -> None:
        update(req, new_accepted_len)
        if req.finished_reason is not None and (grammar := _grammar_of(req)) is not None:
            report_cut(req, grammar, new_accepted_len)

    GrammarManager.process_req_with_grammar = process_req_with_grammar
    GrammarManager._apply_request_reasoning_config = _apply_request_reasoning_config
    Req.request_finish = request_finish
    Req.update_finish_state = update_finish_state


def _grammar_of(req: Any) -> Grammar | None:
    """Ours, also within the wrapper for reasoning."""
    grammar = getattr(req.grammar, "grammar", req.grammar)
    return grammar if isinstance(grammar, Grammar) else None
