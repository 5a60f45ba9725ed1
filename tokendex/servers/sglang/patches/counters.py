"""For the counters, in the scheduler."""

from __future__ import annotations

from typing import Any

from sglang.srt.managers.req import Req
from sglang.srt.managers.req_types import FINISH_ABORT, FINISH_LENGTH

from tokendex.servers.metrics import count
from tokendex.servers.patching import Function, Patches
from tokendex.servers.remedies import is_refusal
from tokendex.servers.sglang.grammar import Grammar

patches = Patches()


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
    is_cut = not was_finished and isinstance(self.finished_reason, FINISH_LENGTH)
    if is_cut and isinstance(getattr(self.grammar, "grammar", self.grammar), Grammar):
        count("cut_answers")
