"""What the engines do not tell a plug-in, read off the call stack. All that rests on their insides is here.

A right result needs it. The tokens alone do not show where a generation begins, which ids of llama.cpp are
only a draft, that a first token is forced, or whether the model would have drawn what a budget forbids.
"""

from __future__ import annotations

import functools
import itertools
import logging
import sys
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple, Self

from tokendex.concurrency import cached_property
from tokendex.generation import Sampling

# Enough for our own frames, the engine's, and a few wrappers of the user's.
_NEARBY = 12
_LOOPS, _DRAFTERS = "transformers.generation.utils", "transformers.generation.candidate_generator"
_LOG = logging.getLogger("tokendex.processors")


@functools.cache
def _report_change(function: str, missing: str) -> None:
    """It cannot raise: llama.cpp would swallow that, and sample with no mask."""
    _LOG.error(
        "%s has changed, and has no %s. tokendex now goes by the tokens alone: drafts or a reused processor "
        "may give invalid text. It is tested on transformers 4.57 to 5.27, and llama-cpp-python 0.3.",
        function,
        missing,
    )


def _variables(frame: FrameType, *names: str) -> list[Any] | None:
    variables = frame.f_locals
    try:
        return [variables[name] for name in names]
    except KeyError as error:
        _report_change(frame.f_code.co_qualname, str(error))
        return None


class Loop:
    """The decoding loop that is making a call. This one is unknown, so it is taken for greedy search."""

    notes: dict[Any, Any] | None = None  # It lasts for one generation, if the loop shows where one begins.
    sampling = Sampling()
    length: int | None = None  # How many of the ids precede the token that is being drawn, if not all.
    may_drop_eos = True  # From the sequence that it returns.
    is_beam_search = False

    def is_exempt(self, length: int) -> bool:
        """Whether the step after so many ids is no part of a match, and so takes no mask."""
        return False

    @property
    def is_drafting(self) -> bool:
        """Whether the scores are a drafter's. The model's own for the same tokens come later."""
        return False

    def keeps(self, row: int) -> bool:
        """Whether the row may reach the output. A rejected draft does not, nor a beam that trails."""
        return True


class SamplerLoop(Loop):
    """One step of a `Sampler`, for as long as its block lasts. It then calls `listeners` with its token."""

    def __init__(self, sampling: Sampling) -> None:
        self.sampling = sampling
        self.listeners: list[Callable[[int], None]] = []

    def __enter__(self) -> Self:
        self._outer = _own_loop.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _own_loop.reset(self._outer)


_UNKNOWN = Loop()
_own_loop: ContextVar[Loop] = ContextVar("tokendex_loop")


def current_loop() -> Loop:
    """It may hold frames, so keep it no longer than the call."""
    frame: FrameType | None = sys._getframe(2)  # Each that is visited costs time, and the nearest is ours.
    for _ in range(_NEARBY):
        if frame is None:
            break
        name = frame.f_code.co_qualname
        if name == "LogitsProcessorList.__call__" and (call := _call_of(frame)):
            return _GenerateLoop(call, frame)
        if name == "Llama.sample":
            found = _variables(frame, "self", "idx", "temp", "top_k", "top_p", "min_p")
            if found and found[1] is not None:
                return _LlamaLoop(*found)
        frame = frame.f_back
    return _own_loop.get(_UNKNOWN)


# Each completion makes its own chain of samplers. By that chain: the completion's notes.
_completions: weakref.WeakKeyDictionary[Any, dict[Any, Any]] = weakref.WeakKeyDictionary()


class _LlamaLoop(Loop):
    """llama-cpp-python's `generate`. At each position of a draft, it passes the ids up to the draft's end."""

    def __init__(self, llama: Any, position: int, temperature: float, *filters: Any) -> None:
        self.length = position + 1
        if sampler := vars(llama).get("_sampler"):
            self.notes = _completions.setdefault(sampler, {})
        else:
            _report_change("Llama", "'_sampler'")
        self.sampling = Sampling(1.0) if temperature < 0 else Sampling(temperature, *filters)


class _Call(NamedTuple):
    """One call of transformers' `generate`."""

    notes: dict[Any, Any]
    sampling: Sampling
    beams: int
    forces_bos: bool
    is_assistant: bool = False
    has_other_tokenizer: bool = False


# Each call makes its own list of processors. By that list's id, for as long as it lives. Holding a frame
# would keep its tensors alive.
_calls: dict[int, _Call] = {}


def _call_of(frame: FrameType) -> _Call | None:
    """The call that made the list which is running in this frame, if one did."""
    processors = frame.f_locals.get("self")
    if call := _calls.get(id(processors)):
        return call
    generate = _nearest_generate(frame)
    return _begin(generate) if generate and _processors_of(generate) is processors else None


def _begin(generate: FrameType) -> _Call:
    processors, config = _processors_of(generate), generate.f_locals["generation_config"]
    if call := _calls.get(id(processors)):
        return call
    sampling = Sampling()
    if config.do_sample:
        sampling = Sampling(config.temperature or 1, config.top_k or 0, config.top_p or 1, config.min_p or 0)
    call = _Call({}, sampling, config.num_beams or 1, config.forced_bos_token_id is not None)
    # An assistant model drafts in a `generate` of its own, which goes on from the main one's sequences.
    drafter = _nearest(generate, _DRAFTERS) if getattr(config, "is_assistant", False) else None
    if drafter and (main := _nearest_generate(drafter)):
        is_other = hasattr(drafter.f_locals.get("self"), "assistant_tokenizer")
        call = _begin(main)._replace(is_assistant=True, has_other_tokenizer=is_other)
    weakref.finalize(processors, _calls.pop, id(processors), None)
    _calls[id(processors)] = call
    return call


def _nearest_generate(frame: FrameType) -> FrameType | None:
    frames = (outer for outer in _frames(frame) if outer.f_code.co_qualname == "GenerationMixin.generate")
    return next((outer for outer in frames if _processors_of(outer) is not None), None)


def _processors_of(generate: FrameType) -> Any:
    if "prepared_logits_processor" not in generate.f_code.co_varnames + generate.f_code.co_cellvars:
        _report_change(generate.f_code.co_qualname, "'prepared_logits_processor'")
    return generate.f_locals.get("prepared_logits_processor")


class _GenerateLoop(Loop):
    may_drop_eos = False

    def __init__(self, call: _Call, frame: FrameType) -> None:
        self._call, self._frame = call, frame
        self.notes, self.sampling, self.is_beam_search = call.notes, call.sampling, call.beams > 1

    def is_exempt(self, length: int) -> bool:
        # An assistant's foreign ids mean nothing to the index. The model checks its drafts under a mask.
        return self._call.has_other_tokenizer or (self._call.forces_bos and length == 1)

    @cached_property
    def is_drafting(self) -> bool:
        modules = (module for module in map(_module, _frames(self._frame)) if module in (_LOOPS, _DRAFTERS))
        return self._call.is_assistant or next(modules, None) == _DRAFTERS

    def keeps(self, row: int) -> bool:
        loop = _nearest(self._frame, _LOOPS)
        if loop and self.is_beam_search:
            return _beam_leads(loop, *divmod(row, self._call.beams))
        if loop and loop.f_code.co_name == "_assisted_decoding" and not self.sampling.temperature:
            return _draft_holds(loop)
        return True


def _beam_leads(loop: FrameType, prompt: int, beam: int) -> bool:
    """Whether it is ahead of the other beams, which are in order, and of those that have finished."""
    names = "cur_len", "decoder_prompt_len", "length_penalty", "running_beam_scores", "beam_scores"
    if not (found := _variables(loop, *names)):
        return True
    length, start, penalty, running, finished = found
    return beam == 0 and bool(running[prompt, 0] / (length + 1 - start) ** penalty > finished[prompt, 0])


def _draft_holds(loop: FrameType) -> bool:
    """Whether greedy search takes all of the draft up to the position that is being checked."""
    if not (found := _variables(loop, "cur_len", "i", "new_logits", "candidate_input_ids")):
        return True
    start, count, logits, ids = found
    return bool(logits[0, :count].argmax(-1).tolist() == ids[0, start : start + count].tolist())


class PrefixBatch(NamedTuple):
    """What transformers holds as it calls a prefix function for each row in turn."""

    ids: Any
    scores: Any
    is_last_row: bool


def prefix_batch() -> PrefixBatch | None:
    for frame in itertools.islice(_frames(sys._getframe(1)), _NEARBY):
        if frame.f_code.co_qualname == "PrefixConstrainedLogitsProcessor.__call__":
            if not (found := _variables(frame, "input_ids", "scores", "batch_id", "beam_id")):
                break
            ids, scores, prompt, beam = found
            beams = getattr(frame.f_locals["self"], "_num_beams", 1)
            return PrefixBatch(ids, scores, prompt * beams + beam == len(ids) - 1)
    return None


def _nearest(frame: FrameType, module: str) -> FrameType | None:
    return next((outer for outer in _frames(frame) if _module(outer) == module), None)


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
