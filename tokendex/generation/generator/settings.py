"""The settings of a call, checked before any forward pass."""

from __future__ import annotations

import difflib
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from tokendex.errors import UsageError, excerpt, whole_number
from tokendex.frontends.schema import SchemaOptions
from tokendex.generation.arguments import checked_switch
from tokendex.generation.runtimes.base import SamplingSettings
from tokendex.structures import ChatFormat


class CallOptions(SchemaOptions, total=False):
    """What a call takes. None is the same as leaving a setting out."""

    max_new_tokens: int | None
    max_thinking_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    seed: int | None
    processors: Sequence[Callable[[Any, Any], Any]] | None
    drafts: bool
    raw: bool
    template_variables: Mapping[str, Any] | None
    tools: Any
    tool_choice: Any
    parallel_tool_calls: bool | None
    format: ChatFormat | str | None


class Settings(NamedTuple):
    sampling: SamplingSettings
    schema_options: dict[str, Any]
    max_new_tokens: int | None = None
    max_thinking_tokens: int | None = None
    seed: int | None = None
    drafts: bool = True
    raw: bool = False
    template_variables: Mapping[str, Any] = {}
    tools: Any = None
    tool_choice: Any = None
    parallel_tool_calls: bool = True
    format: ChatFormat | str | None = None


_LEAST = {"max_new_tokens": 1, "max_thinking_tokens": 0, "top_k": 0, "seed": 0}
_RANGES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "temperature": ("0 or more", lambda value: value >= 0),
    "top_p": ("above 0 and at most 1", lambda value: 0 < value <= 1),
    "min_p": ("from 0 to 1", lambda value: 0 <= value <= 1),
    "repetition_penalty": ("above 0", lambda value: value > 0),
}
# What the runtimes' own calls take, where the likeness of the names would not lead to ours.
_ELSEWHERE = {
    "do_sample": "temperature, which is 0 for greedy search",
    "enable_thinking": 'template_variables={"enable_thinking": ...}',
    "logits_processor": "processors",
}


def checked_settings(
    given: Mapping[str, Any], known: Sequence[str] = tuple(CallOptions.__annotations__)
) -> Settings:
    for name in given:
        if name not in known:
            near = _ELSEWHERE.get(name) or next(iter(difflib.get_close_matches(name, known, 1)), None)
            remedy = f"Pass {near}" if near else f"The settings are {', '.join(known)}"
            raise UsageError(f"There is no setting {name!r}", remedy=remedy)
    given = {name: value for name, value in given.items() if value is not None}
    options = {name: value for name, value in given.items() if name in SchemaOptions.__annotations__}
    own = {name: _checked(name, value) for name, value in given.items() if name not in options}
    _check_tools(own)
    sampling = SamplingSettings(**{name: own.pop(name) for name in SamplingSettings._fields if name in own})
    return Settings(sampling, options, **own)


def _check_tools(own: dict[str, Any]) -> None:
    if own.get("tools", []) not in ([], ()):
        if "tools" in own.get("template_variables", ()):
            raise UsageError("The template gets tools twice", remedy="Take them out of template_variables")
        return
    own.pop("tools", None)  # A request's list may be empty.
    if "format" in own and not isinstance(own["format"], ChatFormat):
        ChatFormat.named(own["format"])
    if own.get("tool_choice", "auto") not in ("auto", "none"):
        raise UsageError("tool_choice demands a call, and there are no tools", remedy="Pass tools")


def _checked(name: str, value: Any) -> Any:
    if name in ("tools", "tool_choice", "format"):  # `tool_calls` checks them.
        return value
    if name in _LEAST:
        return whole_number(name, value, _LEAST[name])
    if name in _RANGES:
        words, holds = _RANGES[name]
        if (
            isinstance(value, Real)
            and not isinstance(value, bool)
            and math.isfinite(value)
            and holds(float(value))
        ):
            return float(value)
        expected = f"a number, {words}"
    elif name == "processors":
        if isinstance(value, list | tuple) and all(map(callable, value)):
            return tuple(value)
        expected = "a list of functions from token ids and scores to scores"
    elif name == "template_variables":
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return value
        expected = 'a dict, such as {"enable_thinking": False}'
    else:
        return checked_switch(name, value)
    raise UsageError(f"{name} must be {expected}; got {excerpt(value)}.")
