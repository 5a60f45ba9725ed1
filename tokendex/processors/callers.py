"""What the engines do not tell a plug-in, read off the call stack.

Both look-ups only add knowledge: where they find nothing, the plug-ins work from their arguments alone.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

# Enough for our own frames, and a few wrappers of the user's or the engine's.
_NEARBY = 10


class GenerateCall:
    """One call of transformers' `generate`. It is known by the list of processors that it made."""

    def __init__(self, listing: FrameType) -> None:
        # Holding the list or the frame would keep the call's tensors alive after it has returned.
        self._list = weakref.ref(listing.f_locals["self"])
        loops = (frame for frame in _frames(listing) if _module(frame) == "transformers.generation.utils")
        self._loop = id(next(loops, listing))

    def encloses(self, frame: FrameType) -> bool:
        """Whether the frame runs inside this call, as an assistant model's own `generate` does."""
        return self._list() is not None and any(id(outer) == self._loop for outer in _frames(frame))


def processor_list_frame() -> FrameType | None:
    """The frame in which transformers' `generate` is running its processors, if that led here."""
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_NEARBY):
        if frame is None or frame.f_back is None:
            break
        if frame.f_code.co_qualname == "LogitsProcessorList.__call__":
            inside = _module(frame.f_back).startswith("transformers.generation.")
            if inside and "self" in frame.f_code.co_varnames:
                return frame
        frame = frame.f_back
    return None


def vllm_model_config() -> Any:
    """The model's configuration, if one of vLLM's input processors is admitting a request."""
    for _, frame in zip(range(_NEARBY), _frames(sys._getframe(1)), strict=False):
        if _module(frame).startswith("vllm."):
            config = getattr(frame.f_locals.get("self"), "model_config", None)
            if config is not None:
                return config
    return None


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
