"""Choosing the next token in a decoding loop of your own."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tokendex.errors import UsageError, whole_number
from tokendex.generation import Logits, Sampling, Tokens, check_logits, is_tensor, score_array, token_array
from tokendex.processors.callers import SamplerLoop


class _Processor(Protocol):
    def apply(self, logits: Any, context: Any, /) -> Any: ...


class Sampler:
    """Penalties, then `processors` in order, then temperature and softmax, then top-k, top-p and min-p.

    A processor is an object with `apply(logits, context)`, or a function of those two arguments. It
    returns the new logits. A temperature of 0 takes the best token. One sampler serves many threads.
    """

    def __init__(
        self,
        processors: Iterable[_Processor | Callable[[Any, Any], Any]] = (),
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
        repetition_penalty: float | None = None,
        frequency_penalty: float | None = None,
        presence_penalty: float | None = None,
        seed: int | None = None,
    ) -> None:
        if not isinstance(processors, Iterable):
            raise UsageError("processors must be a list", remedy="For one processor, pass [processor]")
        self._processors = [_as_function(processor) for processor in processors]
        self._temperature = _number("temperature", temperature, 1.0, least=0)
        self._top_k = 0 if top_k is None else whole_number("top_k", top_k, least=0)
        self._top_p = _number("top_p", top_p, 1.0, least=0, most=1)
        self._min_p = _number("min_p", min_p, 0.0, least=0, most=1)
        self._repetition = _number("repetition_penalty", repetition_penalty, 1.0, least=0)
        if self._repetition == 0:
            raise UsageError("repetition_penalty must be above 0", remedy="Pass 1 or None for no penalty")
        self._frequency = _number("frequency_penalty", frequency_penalty, 0.0)
        self._presence = _number("presence_penalty", presence_penalty, 0.0)
        # A NumPy generator takes its own lock, and survives pickling.
        self._random = np.random.default_rng(None if seed is None else whole_number("seed", seed, least=0))

    def sample(self, logits: Logits, context: Tokens) -> int:
        """The next token's id. `context` is the prompt and the generated tokens. Neither is changed."""
        check_logits(logits)
        if logits.ndim != 1 or not len(logits):
            raise UsageError(
                f"Expected one token's logits, of shape (vocabulary,); got {tuple(logits.shape)}",
                remedy="From a model's output, pass logits[row, -1]",
            )
        scores = _working_copy(logits)
        if (self._repetition, self._frequency, self._presence) != (1, 0, 0):
            self._penalise(scores, token_array(context))
        sampling = Sampling(self._temperature, self._top_k, self._top_p, self._min_p)
        with SamplerLoop(sampling) as loop:
            for processor in self._processors:
                scores = processor(scores, context)
                if getattr(scores, "shape", None) != logits.shape:
                    raise UsageError(
                        f"{processor!r:.120} must return logits of shape {tuple(logits.shape)}, even if it "
                        f"changes them in place; got {getattr(scores, 'shape', scores)!r:.80}."
                    )
        token = self._choose(score_array(scores), sampling)
        for listener in loop.listeners:
            listener(token)
        return token

    def _penalise(self, scores: Any, context: NDArray[np.int64]) -> None:
        # A multimodal prompt may hold placeholder ids that have no logit.
        seen, counts = np.unique(context[(context >= 0) & (context < len(scores))], return_counts=True)
        values = score_array(scores[seen])
        values = np.where(values > 0, values / self._repetition, values * self._repetition)
        values -= counts * self._frequency + self._presence
        scores[seen] = scores.new_tensor(values) if is_tensor(scores) else values

    def _choose(self, scores: NDArray[np.float64], sampling: Sampling) -> int:
        best = int(scores.argmax())
        if np.isnan(scores[best]) or scores[best] == -np.inf:
            fault = "Some logits are NaN" if np.isnan(scores[best]) else "Every token is forbidden"
            raise UsageError(f"{fault}, so none can be sampled", remedy="Check the model and the processors")
        if self._temperature == 0 or scores[best] == np.inf:
            return best

        ids, weights = sampling.weights(scores)
        bounds = np.cumsum(weights)
        return int(ids[np.searchsorted(bounds, self._random.random() * bounds[-1], side="right")])


def _working_copy(logits: Any) -> Any:
    """A copy that processors may change, in at least single precision."""
    if is_tensor(logits):
        return logits.detach().float() if logits.element_size() < 4 else logits.detach().clone()
    return logits.astype(np.promote_types(logits.dtype, np.float32))


def _as_function(processor: Any) -> Callable[[Any, Any], Any]:
    function: Callable[[Any, Any], Any] = getattr(processor, "apply", processor)
    if not callable(function):
        raise UsageError(
            f"{processor!r:.80} is not a processor",
            remedy="Pass an object with apply(logits, context), or a function of those two arguments",
        )
    return function


def _number(
    name: str, value: object, default: float, least: float = -math.inf, most: float = math.inf
) -> float:
    if value is None:
        return default
    if isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most:
        return float(value)
    span = (
        "" if least == -math.inf else f", {least} or more" if most == math.inf else f" from {least} to {most}"
    )
    raise UsageError(f"{name} must be a finite number{span}; got {value!r:.80}.")
