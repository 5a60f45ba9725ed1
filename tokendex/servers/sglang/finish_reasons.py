"""A request that the budget closed, or that a stop string cut, ends with `length`."""

from __future__ import annotations

import re
from typing import Any

from sglang.srt.managers.req_types import FINISH_LENGTH, FINISH_MATCHED_STR, FINISH_MATCHED_TOKEN

from tokendex.generation import Generation
from tokendex.processors import stop_string_places


class FinishCut(FINISH_LENGTH):
    """It still names the EOS or stop string, which the detokenizer then keeps out of the text."""

    def __init__(self, length: int, matched: int | str) -> None:
        super().__init__(length)
        self.matched = matched

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "matched": self.matched}


def report_cut(req: Any, generation: Generation, fresh: int) -> None:
    """The request has finished on its last `fresh` tokens."""
    reason = req.finished_reason
    if isinstance(reason, FINISH_LENGTH) or not hasattr(reason, "matched"):
        return
    # The token of a prefill can finish a request before its grammar has seen it.
    is_ahead = len(req.output_ids) == 1 and not generation.taken and generation.advance(req.output_ids[0])
    places = None
    if not isinstance(reason, FINISH_MATCHED_TOKEN):
        found = (
            None if isinstance(reason, FINISH_MATCHED_STR) else re.search(reason.matched, req.tail_str(fresh))
        )
        vocabulary = generation.constraint.index.vocabulary
        places = stop_string_places(
            vocabulary, req.output_ids, fresh, [found[0] if found else reason.matched]
        )
    if generation.is_cut([0] if places is None else places):
        req.finished_reason = FinishCut(req.finished_len or len(req.output_ids), reason.matched)
    generation.rollback(is_ahead)
