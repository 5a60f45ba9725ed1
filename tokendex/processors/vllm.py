"""The logits processor that vLLM loads. Each request brings its regex or schema in `extra_args`.

vLLM has had two interfaces, and some versions have both. The class derives from each that is installed.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import json
import logging
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from tokendex.cache import default_cache, get_source_index
from tokendex.errors import TokendexError, UsageError, whole_number
from tokendex.index import regex_source, schema_source
from tokendex.processors.arguments import checked_marker, checked_switch, token_array
from tokendex.processors.callers import vllm_model_config
from tokendex.processors.constraint import Constraint, Cursor
from tokendex.processors.masking import masked
from tokendex.processors.masks import Mask, from_flags
from tokendex.schema import SchemaOptions
from tokendex.tokenizers import Vocabulary, resolve_vocabulary, sorted_ids

if TYPE_CHECKING:
    import torch

__all__ = ["TokendexLogitsProcessor"]

_KEYS = (
    "tokendex_regex",
    "tokendex_schema",
    "tokendex_max_new_tokens",
    "tokendex_start_after",
    "tokendex_max_thinking_tokens",
    "tokendex_blank_lines",
    "tokendex_schema_options",
)
_LOG = logging.getLogger(__name__)


def _installed(name: str, *modules: str) -> list[Any]:
    """What `name` is in each of these modules that this version of vLLM has."""
    found = []
    for module in modules:
        try:
            found.append(getattr(importlib.import_module(module), name, None))
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] != "vllm":
                raise
    return [item for item in found if item is not None]


if TYPE_CHECKING:
    _Base = object
else:
    _INTERFACES = "vllm.v1.worker.gpu.sample.logits_processor", "vllm.v1.sample.logits_processor"
    _Base = type("_Base", tuple(_installed("LogitsProcessor", *_INTERFACES)), {})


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

    `tokendex_max_new_tokens`, `tokendex_start_after`, `tokendex_max_thinking_tokens` and
    `tokendex_blank_lines` mean what they do for the ordinary processors. `tokendex_schema_options` holds the
    options of `get_json_index`.
    """

    def __init__(self, vllm_config: Any, req_states: Any = None, *_: Any, **__: Any) -> None:
        # The `BatchUpdate` interface passes a device and a flag instead. It needs neither.
        self._states = req_states
        self._vocabulary = _vocabulary(vllm_config.model_config)
        self._stop = from_flags(np.isin(np.arange(len(self._vocabulary)), self._vocabulary.eos_token_ids))
        # By slot, or by row under `BatchUpdate`. None is a request whose constraint could not be built.
        self._requests: dict[int, _Request | None] = {}
        self._outputs: dict[int, Sequence[int]] = {}

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        """Refuse a bad request alone, and compile a good one, so that the worker finds it on disk."""
        if not _arguments(sampling_params):
            return
        if getattr(sampling_params, "structured_outputs", None) is not None:
            raise ValueError("tokendex: a request cannot also use structured_outputs. Drop one of the two.")
        try:
            config = vllm_model_config()
            if config is not None:
                _constraint(sampling_params, _vocabulary(config))
            else:
                _constraint(sampling_params, _single_bytes(), count_tokens=False)
        except (TokendexError, TypeError, ValueError) as error:
            raise ValueError(f"tokendex: {error}") from error

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """Give a slot to a request, and say whether it is constrained. Raising would stop the engine."""
        self._requests.pop(req_idx, None)
        if not _arguments(sampling_params):
            return False
        try:
            self._requests[req_idx] = _Request(_constraint(sampling_params, self._vocabulary))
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
            masks[row] = request.constraint.mask(request.cursors[-1])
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
            masks.append(request.constraint.mask(drafted[slot]))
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


def _arguments(sampling_params: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in (sampling_params.extra_args or {}).items()
        if isinstance(name, str) and name.startswith("tokendex_") and value is not None
    }


def _constraint(sampling_params: Any, vocabulary: Vocabulary, count_tokens: bool = True) -> Constraint:
    arguments = _arguments(sampling_params)
    for name in arguments:
        if name not in _KEYS:
            raise UsageError(f"{name!r:.80} is not an argument. Choose among: {', '.join(_KEYS)}.")
    regex, schema, budget, marker, thinking, blank_lines, options = map(arguments.get, _KEYS)
    if (regex is None) == (schema is None):
        raise UsageError(
            f"Pass exactly one of tokendex_regex and tokendex_schema; got {', '.join(arguments)}."
        )
    if budget is not None:
        budget = whole_number("tokendex_max_new_tokens", budget, least=1)
    if thinking is not None:
        thinking = whole_number("tokendex_max_thinking_tokens", thinking, least=0)
    blank_lines = blank_lines is not None and checked_switch("tokendex_blank_lines", blank_lines)
    if regex is not None and options is not None:
        raise UsageError("tokendex_schema_options applies only to tokendex_schema. Drop it.")
    source = schema_source(schema, **_schema_options(options)) if regex is None else regex_source(regex)
    index = get_source_index(default_cache(), source, vocabulary)
    budget = budget if count_tokens else None
    return _shared_constraint(index, budget, checked_marker(marker), thinking, blank_lines)


def _schema_options(given: object) -> dict[str, Any]:
    """From a dict or, since vLLM's HTTP server passes no dict, from its JSON text."""
    options = {} if given is None else given
    if isinstance(given, str):
        with contextlib.suppress(ValueError, ArithmeticError, RecursionError):
            options = json.loads(given, parse_float=Decimal)
    if not isinstance(options, dict):
        raise UsageError(
            "tokendex_schema_options must be a dict or its JSON text, such as "
            f'{{"key_order": "any"}}; got {given!r:.80}.'
        )
    for name in options:
        if name not in (known := SchemaOptions.__annotations__):
            raise UsageError(f"{name!r:.80} is not a schema option. Choose among: {', '.join(known)}.")
    return options


# Requests with the same arguments share their masks.
_shared_constraint = functools.lru_cache(maxsize=32)(Constraint)


@functools.cache
def _single_bytes() -> Vocabulary:
    """A stand-in when the tokenizer is unknown. It shows every fault that is the pattern's own."""
    return Vocabulary([*(bytes([byte]) for byte in range(256)), b""], [256])


# By the configuration's identity. Each entry holds its configuration, so no id is ever reused.
_vocabularies: dict[int, tuple[Any, Vocabulary]] = {}


def _vocabulary(model_config: Any) -> Vocabulary:
    """The model's vocabulary, with every EOS id on which vLLM stops. Both processes get the same one."""
    if id(model_config) not in _vocabularies:
        loaders = _installed(
            "cached_tokenizer_from_config", "vllm.tokenizers", "vllm.transformers_utils.tokenizer"
        )
        tokenizer = loaders[0](model_config) if loaders else None
        if tokenizer is None:  # the server runs with `skip_tokenizer_init`
            revision = getattr(model_config, "tokenizer_revision", None)
            vocabulary = resolve_vocabulary(model_config.tokenizer, revision=revision)
        else:
            vocabulary = resolve_vocabulary(getattr(tokenizer, "mistral", tokenizer))
        defaults: dict[str, Any] = getattr(model_config, "try_get_generation_config", dict)()
        more = defaults.get("eos_token_id")
        eos = {*vocabulary.eos_token_ids, *sorted_ids(() if more is None else more, "eos_token_id")}
        eos = {token for token in eos if 0 <= token < len(vocabulary)}
        _vocabularies[id(model_config)] = model_config, resolve_vocabulary(vocabulary, eos)
    return _vocabularies[id(model_config)][1]
