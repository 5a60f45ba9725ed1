"""Checks and conversions of what engines and users hand over. Nothing here imports torch."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Union

import numpy as np
from numpy.typing import NDArray

from tokendex.errors import UsageError, excerpt

if TYPE_CHECKING:
    from collections.abc import Sequence

    import torch

Logits = TypeVar("Logits", bound=Union[NDArray[Any], "torch.Tensor"])
Tokens: TypeAlias = Union["Sequence[int]", "Sequence[Sequence[int]]", NDArray[Any], "torch.Tensor"]

# Each byte of a marker costs a pass over the vocabulary, and a server's clients may choose it. The
# longest that we know, "<|end|><|start|>assistant<|channel|>final<|message|>", has 52 characters.
_LONGEST_MARKER = 128


def is_tensor(value: object) -> bool:
    # A tensor cannot exist before its owner has imported torch.
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def check_logits(logits: Any) -> None:
    is_array = isinstance(logits, np.ndarray)
    if not (logits.dtype.kind == "f" if is_array else is_tensor(logits) and logits.dtype.is_floating_point):
        raise UsageError(
            "The logits must be a NumPy array or a torch tensor of floats; "
            f"got {getattr(logits, 'dtype', type(logits).__name__)}."
        )


def token_array(tokens: Any) -> NDArray[np.int64]:
    """Token ids on the host, in the shape in which they came."""
    try:
        array = (
            (tokens if tokens.is_cpu else tokens.cpu()).numpy() if is_tensor(tokens) else np.asarray(tokens)
        )
    except ValueError as error:
        raise UsageError(
            "The rows of token ids differ in length", remedy="Pad them, or pass one at a time"
        ) from error
    if array.ndim == 0 or (array.dtype.kind not in "iu" and array.size):
        raise UsageError(f"Expected a sequence of token ids, which are integers; got {excerpt(tokens)}.")
    return array.astype(np.int64, copy=False)


def score_array(scores: Any) -> NDArray[np.float64]:
    """Scores on the host, in double precision."""
    return np.asarray(scores.detach().cpu().double().numpy() if is_tensor(scores) else scores, np.float64)


def checked_marker(value: object, name: str = "start_after") -> str | None:
    if value is None or (isinstance(value, str) and 0 < len(value) <= _LONGEST_MARKER):
        return value
    raise UsageError(
        f'{name} must be a text such as "</think>", of 1 to {_LONGEST_MARKER} characters; '
        f"got {excerpt(value)}."
    )


def require_marker(marker: str | None, blank_lines: bool, thinking: int | None, prefix: str = "") -> None:
    """The prefix is that of the arguments' names."""
    if marker is None and (blank_lines or thinking is not None):
        name = "blank_lines" if blank_lines else "max_thinking_tokens"
        raise UsageError(
            f"{prefix}{name} needs the marker that ends the thought",
            remedy=f'Pass one, such as {prefix}start_after="</think>"',
        )


def checked_switch(name: str, value: object) -> bool:
    """0 and 1 pass too, as vLLM's HTTP server turns a boolean into one of them."""
    if isinstance(value, int) and value in (0, 1):
        return bool(value)
    raise UsageError(f"{name} must be True or False; got {excerpt(value)}.")
