"""From the logits processor's arguments, in a request's `extra_args`, to a constraint."""

from __future__ import annotations

import contextlib
import functools
import json
from contextvars import ContextVar
from decimal import Decimal
from typing import Any

from tokendex.cache import default_cache, get_source_index
from tokendex.errors import TokendexError, UsageError, excerpt, reworded, whole_number
from tokendex.frontends.schema import SchemaOptions
from tokendex.generation import Constraint, checked_marker, checked_switch, require_marker
from tokendex.index import regex_source, schema_source
from tokendex.servers.remedies import for_client
from tokendex.servers.stops import with_stop_tokens
from tokendex.servers.vllm.installed import model_vocabulary
from tokendex.tokenizers import Vocabulary

_KEYS = (
    "tokendex_regex",
    "tokendex_schema",
    "tokendex_max_new_tokens",
    "tokendex_start_after",
    "tokendex_max_thinking_tokens",
    "tokendex_blank_lines",
    "tokendex_leading_space",
    "tokendex_schema_options",
)

# The parameters that this task has checked off the event loop.
checked: ContextVar[Any] = ContextVar("checked", default=None)


def check_request(sampling_params: Any, model_config: Any) -> None:
    """Raise a `ValueError` for a bad request. A good one is compiled, so that the worker finds it on disk."""
    if not request_arguments(sampling_params.extra_args) or checked.get() is sampling_params:
        return
    if getattr(sampling_params, "structured_outputs", None) is not None:
        raise ValueError("tokendex: a request cannot also use structured_outputs. Drop one of the two.")
    try:
        request_constraint(sampling_params, model_config and model_vocabulary(model_config))
    except (TokendexError, TypeError, ValueError) as error:
        raise ValueError(for_client(error)) from error


def request_arguments(extra_args: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in (extra_args or {}).items()
        if isinstance(name, str) and name.startswith("tokendex_") and value is not None
    }


def request_constraint(sampling_params: Any, vocabulary: Vocabulary | None) -> Constraint:
    """With no vocabulary, single bytes stand in. They show every fault that is the pattern's own."""
    arguments = request_arguments(sampling_params.extra_args)
    for name in arguments:
        if name not in _KEYS:
            raise UsageError(f"{name!r:.80} is not an argument", remedy=f"Choose among: {', '.join(_KEYS)}")
    regex, schema, budget, marker, thinking, blank_lines, space, options = map(arguments.get, _KEYS)
    if (regex is None) == (schema is None):
        raise UsageError(
            f"Pass exactly one of tokendex_regex and tokendex_schema; got {', '.join(arguments)}."
        )
    if budget is not None:
        budget = whole_number("tokendex_max_new_tokens", budget, least=1)
    if thinking is not None:
        thinking = whole_number("tokendex_max_thinking_tokens", thinking, least=0)
    is_json = regex is None
    if blank_lines is None:
        blank_lines = is_json and marker is not None
    blank_lines = checked_switch("tokendex_blank_lines", blank_lines)
    marker = checked_marker(marker, "tokendex_start_after")
    require_marker(marker, blank_lines, thinking, prefix="tokendex_")
    space = is_json if space is None else checked_switch("tokendex_leading_space", space)
    if regex is not None and options is not None:
        raise UsageError("tokendex_schema_options applies only to tokendex_schema", remedy="Drop it")
    if regex is None:
        source = schema_source(schema, **_schema_options(options))
    else:
        source = regex_source(regex, leading_space=space)
    if vocabulary is None:
        vocabulary, budget = Vocabulary([*(bytes([byte]) for byte in range(256)), b""], [256]), None
    else:
        vocabulary = with_stop_tokens(vocabulary, getattr(sampling_params, "stop_token_ids", None))
    index = get_source_index(default_cache(), source, vocabulary)
    try:
        return _shared_constraint(index, budget, marker, thinking, blank_lines, is_json and space)
    except UsageError as error:
        if error.place != "max_new_tokens":
            raise
        raise reworded(error, remedy="Raise tokendex_max_new_tokens to that many or more") from None


def _schema_options(given: object) -> dict[str, Any]:
    """From a dict or, since vLLM's HTTP server passes no dict, from its JSON text."""
    options = {} if given is None else given
    if isinstance(given, str):
        with contextlib.suppress(ValueError, ArithmeticError, RecursionError):
            options = json.loads(given, parse_float=Decimal)
    if not isinstance(options, dict):
        raise UsageError(
            "tokendex_schema_options must be a dict or its JSON text, such as "
            f'{{"key_order": "any"}}; got {excerpt(given)}.'
        )
    for name in options:
        if name not in (known := SchemaOptions.__annotations__):
            raise UsageError(
                f"{name!r:.80} is not a schema option", remedy=f"Choose among: {', '.join(known)}"
            )
    return options


# Requests with the same arguments share their masks.
_shared_constraint = functools.lru_cache(maxsize=32)(Constraint)
