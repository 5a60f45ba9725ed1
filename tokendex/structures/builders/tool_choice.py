"""OpenAI's `tool_choice`: whether a turn may or must call, and which tools."""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, NamedTuple

from tokendex.errors import UsageError, excerpt
from tokendex.structures.builders.tools import field


class ToolChoice(NamedTuple):
    mode: Literal["auto", "required", "none", "named"]
    names: list[str]


def read_tool_choice(choice: object, names: Collection[str]) -> ToolChoice:
    if choice is None or choice == "auto":
        return ToolChoice("auto", list(names))
    if choice == "required":
        return ToolChoice("required", list(names))
    if choice == "none":
        return ToolChoice("none", list(names))
    if field(choice, "type") != "allowed_tools":
        return ToolChoice("named", [_name(choice, names)])
    allowed = field(choice, "allowed_tools") or choice  # The Responses API does not nest it.
    mode, tools = field(allowed, "mode"), field(allowed, "tools")
    if mode not in ("auto", "required") or not isinstance(tools, list | tuple) or not tools:
        raise UsageError(
            f"tool_choice is {excerpt(choice)}. Give 'allowed_tools' a 'mode' of auto or required, "
            "and a list of at least one of the 'tools'."
        )
    chosen = {_name(tool, names) for tool in tools}
    return ToolChoice(mode, [name for name in names if name in chosen])


def _name(choice: object, names: Collection[str]) -> str:
    name = choice if isinstance(choice, str) else field(field(choice, "function") or choice, "name")
    if not isinstance(name, str) or name not in names:
        raise UsageError(
            f"tool_choice names none of the tools: {excerpt(choice)}. "
            f'Pass "auto", "required", "none" or one of {", ".join(map(repr, names)):.200}.'
        )
    return name
