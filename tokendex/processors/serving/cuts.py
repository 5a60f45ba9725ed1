"""A server reports `stop` for any EOS or stop string. Where that cut an answer, it is `length`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tokendex.tokenizers import Vocabulary, token_table


def stop_string_places(
    vocabulary: Vocabulary, output: Sequence[int], fresh: int, stops: Iterable[str]
) -> list[int] | None:
    """Where an answer may end, if a stop string ends in the last `fresh` tokens. None if none does.

    A place is a gap between tokens that touches the first such string, counted back from the output's end.
    With the stop string "!?", the tokens  a  !  ?  b  give 3, 2 and 1, and the one token  a!?b  gives none.
    """
    wanted = [stop.encode(errors="surrogatepass") for stop in stops]
    last = output[-fresh - max(map(len, wanted), default=0) :]
    tail = [_text_of(vocabulary, token) for token in last]
    text, gaps = b"".join(tail), [0, *itertools.accumulate(map(len, tail))]
    seen = gaps[max(0, len(tail) - fresh)]
    starts = ((text.find(stop, max(0, seen - len(stop) + 1)), len(stop)) for stop in wanted)
    start, length = min((found for found in starts if found[0] >= 0), default=(None, 0))
    if start is None:
        return None
    return [len(tail) - count for count, gap in enumerate(gaps) if start <= gap <= start + length]


def _text_of(vocabulary: Vocabulary, token: int) -> bytes:
    """An EOS is no part of the answer, and a model can have more logits than tokens."""
    is_text = token < len(vocabulary) and token not in vocabulary.eos_token_ids
    return (is_text and token_table(vocabulary).spelling(token)) or b""


def report_cut(state: Any, is_cut: Callable[[int | str | None], bool]) -> None:
    """Turn this request's `stop` into `length` if `is_cut` says so of its stop token or string.

    `state` is the request in vLLM's output processor, whose finish reason every API passes on.
    """
    from vllm.v1.engine import FinishReason

    make = state.make_request_output

    def make_request_output(
        tokens: Any, pooled: Any, reason: Any, stop: Any, *more: Any, **named: Any
    ) -> Any:
        if reason == FinishReason.STOP and is_cut(stop):
            reason = FinishReason.LENGTH
        return make(tokens, pooled, reason, stop, *more, **named)

    state.make_request_output = make_request_output
