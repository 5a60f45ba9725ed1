"""The logits processor that vLLM loads. Each request brings its regex or schema in `extra_args`.

vLLM has had two interfaces, and some versions have both. The class derives from each that is installed.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tokendex.errors import LimitError
from tokendex.processors.arguments import token_array
from tokendex.processors.callers import vllm_model_config
from tokendex.processors.constraint import Constraint, Cursor
from tokendex.processors.masking import masked
from tokendex.processors.masks import Mask, from_flags
from tokendex.processors.vllm.front_end import check_request
from tokendex.processors.vllm.installed import installed, model_vocabulary
from tokendex.processors.vllm.requests import request_arguments, request_constraint

if TYPE_CHECKING:
    import torch

_LOG = logging.getLogger("tokendex.processors.vllm")


if TYPE_CHECKING:
    _Base = object
else:
    _INTERFACES = "vllm.v1.worker.gpu.sample.logits_processor", "vllm.v1.sample.logits_processor"
    _Base = type("_Base", tuple(installed("LogitsProcessor", *_INTERFACES)), {})


class _Request:
    """One request's cursors: the first for its prompt, then one for each committed token."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self.cursors: list[Cursor] = []

    def begin(self, prompt: Any) -> None:
        self.cursors = [self.constraint.start(token_array(prompt if self.constraint.reads_prompt else ()))]

    def after(self, cursor: Cursor, token: int) -> Cursor:
        return self.constraint.step(cursor, token) or self.constraint.abandon(cursor)

    def commit(self, tokens: Iterable[int]) -> None:
        for token in tokens:
            self.cursors.append(self.after(self.cursors[-1], token))

    def unread(self, generated: int) -> range:
        """The places of the output that have not been committed. vLLM may also take tokens back."""
        del self.cursors[generated + 1 :]
        return range(len(self.cursors) - 1, generated)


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
        self._stop = from_flags(np.isin(np.arange(len(self._vocabulary)), self._vocabulary.eos_token_ids))
        # By slot, or by row under `BatchUpdate`. None is a request whose constraint could not be built.
        self._requests: dict[int, _Request | None] = {}
        self._outputs: dict[int, Sequence[int]] = {}

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        """Refuse a bad request alone, and compile a good one, so that the worker finds it on disk."""
        check_request(sampling_params, vllm_model_config())

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """Give a slot to a request, and say whether it is constrained. Raising would stop the engine."""
        self._requests.pop(req_idx, None)
        if not request_arguments(sampling_params.extra_args):
            return False
        try:
            self._requests[req_idx] = _Request(request_constraint(sampling_params, self._vocabulary))
        except Exception:
            _LOG.exception("tokendex cannot constrain a request, and ends it with no output.")
            self._requests[req_idx] = None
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
            self._requests.pop(row, None)
            self._outputs.pop(row, None)
        for row, params, prompt, output in batch_update.added:
            self._outputs[row] = output  # vLLM keeps appending to this list
            if self.add_request(row, params) and (request := self._requests[row]):
                request.begin(prompt or ())
        for source, target, direction in batch_update.moved:
            for table in self._requests, self._outputs:
                _move(table, source, target, swap=direction.name == "SWAP")

    def _mask(self, request: _Request, cursor: Cursor) -> Mask:
        try:
            return request.constraint.mask(cursor)
        except LimitError as error:  # Raising would stop the engine.
            _LOG.error("tokendex ends a request early. %s", error)
            return self._stop

    def _masks_by_row(self, count: int) -> list[Mask | None]:
        masks: list[Mask | None] = [None] * count
        for row, request in self._requests.items():
            if row >= count:
                continue
            if request is None:
                masks[row] = self._stop
                continue
            output = self._outputs[row]
            generated = len(output)
            while generated and output[generated - 1] < 0:  # asynchronous scheduling's placeholders
                generated -= 1
            request.commit(output[place] for place in request.unread(generated))
            masks[row] = self._mask(request, request.cursors[-1])
        return masks

    def _masks_by_slot(self, ctx: Any) -> list[Mask | None]:
        import torch

        if self._requests.keys().isdisjoint(ctx.idx_mapping_np.tolist()):
            return []
        slots = ctx.expanded_idx_mapping.long()
        columns = slots, ctx.expanded_local_pos, ctx.input_ids, self._states.total_len.gpu[slots]
        rows = torch.stack([column.long() for column in columns], dim=1).tolist()
        self._catch_up({slot: length for slot, _, _, length in rows})

        masks: list[Mask | None] = []
        drafted: dict[int, Cursor] = {}
        for slot, draft_number, token, _ in rows:
            request = self._requests.get(slot)
            if request is None:
                masks.append(self._stop if slot in self._requests else None)
                continue
            # A request's first row follows its last committed token, and each later row a draft token.
            drafted[slot] = request.after(drafted[slot], token) if draft_number else request.cursors[-1]
            masks.append(self._mask(request, drafted[slot]))
        return masks

    def _catch_up(self, lengths: dict[int, int]) -> None:
        """Read the tokens committed since the last step off the device, in one transfer."""
        history = self._states.all_token_ids.gpu
        readers: list[_Request] = []
        slots: list[int] = []
        places: list[int] = []
        for slot, length in lengths.items():
            if request := self._requests.get(slot):
                prompt_length = int(self._states.prompt_len.np[slot])
                if not request.cursors:
                    request.begin(history[slot, :prompt_length])
                for place in request.unread(max(0, length - prompt_length)):
                    readers.append(request)
                    slots.append(slot)
                    places.append(prompt_length + place)
        if readers:
            for request, token in zip(readers, history[slots, places].tolist(), strict=True):
                request.commit([token])


def _move(table: dict[int, Any], source: int, target: int, swap: bool) -> None:
    moved = {row: table.pop(row) for row in (source, target) if row in table}
    if source in moved:
        table[target] = moved[source]
    if swap and target in moved:
        table[source] = moved[target]
