"""What the engines do not tell a plug-in, read off the call stack.

Both look-ups only add knowledge: where they find nothing, the plug-ins work from their arguments alone.
"""

from __future__ import annotations

import itertools
import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

# Enough for our own frames, and a few wrappers of the user's or the engine's.
_NEARBY = 10
_LOOPS, _DRAFTERS = "transformers.generation.utils", "transformers.generation.candidate_generator"

# Each call of `generate` makes its own list of processors. By that list's id, for as long as it lives: the
# id of the frame that runs the loop, and the call's notes. Holding a frame would keep its tensors alive.
_calls: dict[int, tuple[int, dict[Any, Any]]] = {}


def generate_notes() -> dict[Any, Any] | None:
    """A dict that lasts for the call of transformers' `generate` that led here, if one did."""
    frame = sys._getframe(1)
    for _ in range(_NEARBY):
        caller = frame.f_back
        if caller is None:
            break
        if frame.f_code.co_qualname == "LogitsProcessorList.__call__":
            processors = frame.f_locals.get("self")
            call = _calls.get(id(processors))
            if call is not None:
                return call[1]
            if isinstance(processors, list) and _module(caller) in (_LOOPS, _DRAFTERS):
                return _begin(processors, caller)
        frame = caller
    return None


def _begin(processors: list[Any], caller: FrameType) -> dict[Any, Any]:
    loop = id(_nearest(caller, _LOOPS) or caller)
    notes: dict[Any, Any] = {}
    # An assistant model drafts in a `generate` of its own, which goes on from the main one's sequences.
    drafter = _nearest(caller, _DRAFTERS)
    if drafter is not None and (main := id(_nearest(drafter, _LOOPS))) != loop:
        notes = next((shared for other, shared in reversed(_calls.copy().values()) if other == main), notes)
    weakref.finalize(processors, _calls.pop, id(processors), None)
    _calls[id(processors)] = loop, notes
    return notes


def _nearest(frame: FrameType, module: str) -> FrameType | None:
    return next((outer for outer in _frames(frame) if _module(outer) == module), None)


def vllm_model_config() -> Any:
    """The model's configuration, if one of vLLM's input processors is admitting a request."""
    for frame in itertools.islice(_frames(sys._getframe(1)), _NEARBY):
        if _module(frame).startswith("vllm."):
            config = getattr(frame.f_locals.get("self"), "model_config", None)
            if hasattr(config, "tokenizer"):  # every Pydantic object has a `model_config` of another kind
                return config
    return None


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
