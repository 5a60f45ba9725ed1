"""A request's `tool_choice`: whether a turn may or must call, and which tools."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple, TypeAlias

from tokendex.errors import UsageError, excerpt
from tokendex.structures.records import field

Mode: TypeAlias = Literal["auto", "required", "none", "named"]

_MODES: Mapping[str, Mode] = {
    **dict.fromkeys(("auto", "validated", "mode_unspecified"), "auto"),  # The last two are Gemini's.
    **dict.fromkeys(("required", "any"), "required"),
    "none": "none",
}


class ToolChoice(NamedTuple):
    mode: Mode
    names: list[str]
    allows_several: bool


def read_tool_choice(choice: object, names: Collection[str]) -> ToolChoice:
    mode, chosen = _read(choice, names)
    is_single = mode == "named" or field(choice, "disable_parallel_tool_use")
    return ToolChoice(mode, [name for name in names if name in chosen], not is_single)


def _read(choice: object, names: Collection[str]) -> tuple[Mode, Collection[str]]:
    if choice is None:
        return "auto", names
    if isinstance(choice, str):
        is_name = choice in names and choice not in ("auto", "required", "none")
        if not is_name and (mode := _mode(choice)):
            return mode, names
    elif field(choice, "type") == "allowed_tools":
        return _allowed_tools(choice, names)
    elif (config := _geminis(choice)) is not None:
        allowed = field(config, "allowed_function_names", "allowedFunctionNames")
        if (mode := _mode(field(config, "mode") or "auto")) and isinstance(allowed, list | tuple | None):
            return mode, {_name(name, names) for name in allowed} if allowed else names
    # Anthropic names a mode as the type, and Bedrock as the only key.
    elif mode := _mode(field(choice, "type") or _only_key(choice)):
        return mode, names
    return "named", {_name(choice, names)}


def _mode(word: object) -> Mode | None:
    return _MODES.get(word.lower()) if isinstance(word, str) else None


def _only_key(choice: object) -> object:
    keys = [key for key, value in choice.items() if value is not None] if isinstance(choice, Mapping) else []
    return keys[0] if len(keys) == 1 else None


def _geminis(choice: object) -> object:
    if field(choice, "mode") is not None and field(choice, "tools") is None:
        return choice
    return field(choice, "function_calling_config", "functionCallingConfig")


def _allowed_tools(choice: object, names: Collection[str]) -> tuple[Mode, Collection[str]]:
    allowed = field(choice, "allowed_tools") or choice  # The Responses API does not nest it.
    mode, tools = field(allowed, "mode"), field(allowed, "tools")
    if mode not in ("auto", "required") or not isinstance(tools, list | tuple) or not tools:
        raise UsageError(
            f"tool_choice is {excerpt(choice)}",
            remedy="Give 'allowed_tools' a 'mode' of auto or required, and a list of at least one of the "
            "'tools'",
        )
    return mode, {_name(tool, names) for tool in tools}


def _name(choice: object, names: Collection[str]) -> str:
    record = field(choice, "function", "tool", "custom") or choice
    name = choice if isinstance(choice, str) else field(record, "name")
    if space := field(record, "namespace"):
        name = f"{space}.{name}"
    if not isinstance(name, str) or name not in names:
        raise UsageError(
            f"tool_choice names none of the tools: {excerpt(choice)}",
            remedy=f'Pass "auto", "required", "none" or one of {", ".join(map(repr, names)):.200}',
        )
    return name
