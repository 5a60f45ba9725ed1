"""The logits processor that vLLM loads. Each request brings its regex or schema in `extra_args`.

vLLM has had two interfaces, and some versions have both. The class derives from each that is installed.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tokendex.errors import LimitError
from tokendex.generation import Constraint, Generation, Mask, masked, only_eos
from tokendex.servers.vllm import (
    callers_model_config,
    check_request,
    exported,
    install_for_processor,
    model_vocabulary,
    request_arguments,
    request_constraint,
)

if TYPE_CHECKING:
    import torch

_LOG = logging.getLogger("tokendex.processors.vllm")


if TYPE_CHECKING:
    _Base = object
else:
    _INTERFACES = "vllm.v1.worker.gpu.sample.logits_processor", "vllm.v1.sample.logits_processor"
    _Base = type("_Base", tuple(exported("LogitsProcessor", *_INTERFACES)), {})


class TokendexLogitsProcessor(_Base):
    """Constrains each request that has `tokendex_regex` or `tokendex_schema` in its `extra_args`.

    `tokendex_max_new_tokens`, `tokendex_start_after`, `tokendex_max_thinking_tokens`, `tokendex_blank_lines`
    and `tokendex_leading_space` mean what they do for the ordinary processors, and have their defaults.
    `tokendex_schema_options` holds the options of `get_json_index`.
    """

    def __init__(self, vllm_config: Any, req_states: Any = None, *_: Any, **__: Any) -> None:
        # The `BatchUpdate` interface passes a device and a flag instead. It needs neither.
        self._states = req_states
        self._vocabulary = model_vocabulary(vllm_config.model_config)
        # Each is by slot, or by row under `BatchUpdate`. None is a constraint that could not be built.
        self._constraints: dict[int, Constraint | None] = {}
        self._generations: dict[int, Generation] = {}  # After their committed tokens.
        self._outputs: dict[int, Sequence[int]] = {}

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        """Refuse a bad request alone, and compile a good one, so that the worker finds it on disk."""
        if (config := callers_model_config()) is not None:
            install_for_processor()  # vLLM may have been given the class, and not its name.
        check_request(sampling_params, config)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """Give a slot to a request, and say whether it is constrained. Raising would stop the engine."""
        self._free(req_idx)
        if not request_arguments(sampling_params.extra_args):
            return False
        try:
            self._constraints[req_idx] = request_constraint(sampling_params, self._vocabulary)
        except Exception:
            _LOG.exception("tokendex cannot constrain a request, and ends it with no output.")
            self._constraints[req_idx] = None
        return True

    def apply(self, logits: torch.Tensor, ctx: Any = None) -> torch.Tensor:
        """Mask the rows of the constrained requests. The `BatchUpdate` interface passes no `ctx`."""
        masks = self._masks_by_row(len(logits)) if ctx is None else self._masks_by_slot(ctx)
        out: torch.Tensor = masked(logits, masks) if any(masks) else logits
        return out

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, batch_update: Any) -> None:
        """Follow the `BatchUpdate` interface's changes to the batch, in the order that it lays down."""
        if batch_update is None:
            return
        for row in batch_update.removed:
            self._free(row)
        for row, params, prompt, output in batch_update.added:
            if self.add_request(row, params) and (constraint := self._constraints[row]):
                self._generations[row] = Generation(constraint, prompt or ())
                self._outputs[row] = output  # vLLM keeps appending to this list
        for source, target, direction in batch_update.moved:
            for table in self._constraints, self._generations, self._outputs:
                _move(table, source, target, swap=direction.name == "SWAP")

    def _free(self, slot: int) -> None:
        for table in self._constraints, self._generations, self._outputs:
            table.pop(slot, None)

    def _mask(self, slot: int, generation: Generation | None) -> Mask | None:
        """A request that cannot go on is left only its EOS. Raising would stop the engine."""
        if generation is None:
            return only_eos(self._vocabulary) if slot in self._constraints else None
        try:
            if generation.failure is None:
                return generation.mask()
        except LimitError as error:
            generation.failure = error
        _LOG.error("tokendex ends a request early. %s", generation.failure)
        generation.failure = None
        return only_eos(self._vocabulary)

    def _masks_by_row(self, count: int) -> list[Mask | None]:
        for row, generation in self._generations.items():
            output = self._outputs[row]
            generated = len(output)
            while generated and output[generated - 1] < 0:  # asynchronous scheduling's placeholders
                generated -= 1
            for place in _unread(generation, generated):
                generation.follow(output[place])
        return [self._mask(row, self._generations.get(row)) for row in range(count)]

    def _masks_by_slot(self, ctx: Any) -> list[Mask | None]:
        import torch

        if self._constraints.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return []
        slots = ctx.expanded_idx_mapping.long()
        columns = slots, ctx.expanded_local_pos, ctx.input_ids, self._states.total_len.gpu[slots]
        rows = torch.stack([column.long() for column in columns], dim=1).tolist()
        self._catch_up({slot: length for slot, _, _, length in rows})

        masks: list[Mask | None] = []
        drafted: dict[int, Generation] = {}
        for slot, draft_number, token, _ in rows:
            # A request's first row follows its last committed token, and each later row a draft token.
            generation = self._generations.get(slot)
            if generation and draft_number:
                generation = drafted[slot] = drafted.get(slot) or generation.copy()
                generation.follow(token)
            masks.append(self._mask(slot, generation))
        return masks

    def _catch_up(self, lengths: dict[int, int]) -> None:
        """Read the tokens committed since the last step off the device, in one transfer."""
        history = self._states.all_token_ids.gpu
        readers: list[Generation] = []
        slots: list[int] = []
        places: list[int] = []
        for slot, length in lengths.items():
            if constraint := self._constraints.get(slot):
                prompt_length = int(self._states.prompt_len.np[slot])
                if slot not in self._generations:
                    self._generations[slot] = Generation(constraint, history[slot, :prompt_length])
                for place in _unread(self._generations[slot], max(0, length - prompt_length)):
                    readers.append(self._generations[slot])
                    slots.append(slot)
                    places.append(prompt_length + place)
        if readers:
            for generation, token in zip(readers, history[slots, places].tolist(), strict=True):
                generation.follow(token)


def _unread(generation: Generation, generated: int) -> range:
    """The places of the output that it has not followed. vLLM may also take tokens back."""
    if generated < generation.taken:
        generation.rollback(generation.taken - generated)
    return range(generation.taken, generated)


def _move(table: dict[int, Any], source: int, target: int, swap: bool) -> None:
    moved = {row: table.pop(row) for row in (source, target) if row in table}
    if source in moved:
        table[target] = moved[source]
    if swap and target in moved:
        table[source] = moved[target]
