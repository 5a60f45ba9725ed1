"""The structure of a turn that can call tools."""

from __future__ import annotations

from typing import Any, Literal

from tokendex.errors import UsageError, excerpt
from tokendex.structures.records import field
from tokendex.structures.tags import structural_tag
from tokendex.structures.tool_choice import read_tool_choice
from tokendex.structures.tools import read_tools
from tokendex.structures.turns import FORMATS, Turn


def tool_calls(
    tools: object,
    format: Literal["hermes", "qwen_xml", "llama3", "mistral", "mistral_json", "harmony"] = "hermes",
    *,
    tool_choice: object = "auto",
    parallel_tool_calls: bool | None = True,
    reasoning: bool | Literal["open"] = False,
    any_order: bool = True,
) -> dict[str, Any]:
    """The structure of an assistant's turn, in the format that the model's chat template uses.

    `tools` lists functions, Pydantic models, or tools as an API's clients describe them. `tool_choice` is
    "auto", "required", "none", a tool's name, or a client's dict. `reasoning=True` lets the turn begin with a
    thought, and "open" says that the prompt has begun one. `any_order=False` leaves the order to `key_order`.
    """
    if not isinstance(format, str) or format not in FORMATS:
        raise UsageError(
            f"There is no format {excerpt(format)}",
            remedy=f"Pass one of {', '.join(FORMATS)}. Qwen 2.5 and Qwen 3 write hermes, and gpt-oss writes "
            "harmony",
        )
    if not isinstance(reasoning, bool) and reasoning != "open":
        raise UsageError(f'reasoning must be True, False or "open", not {excerpt(reasoning)}.')
    if parallel_tool_calls is None:  # A request leaves it unset.
        parallel_tool_calls = True
    for name, flag in ("parallel_tool_calls", parallel_tool_calls), ("any_order", any_order):
        if not isinstance(flag, bool):
            raise UsageError(f"{name} must be True or False, not {excerpt(flag)}.")
    schemas = read_tools(tools)
    if tool_choice in (None, "auto"):
        tool_choice = field(tools, "toolChoice")  # Bedrock's toolConfig holds both.
    mode, names, allows_several = read_tool_choice(tool_choice, schemas)
    turn = Turn(
        {name: schemas[name] for name in names},
        may_answer=mode in ("auto", "none"),
        may_call=mode != "none",
        parallel=parallel_tool_calls and allows_several,
        reasoning=reasoning,
        any_order=any_order,
    )
    return structural_tag(FORMATS[format](turn))
