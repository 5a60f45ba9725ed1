"""The structure of a turn that can call tools."""

from __future__ import annotations

from typing import Any, Literal

from tokendex.errors import UsageError, excerpt
from tokendex.structures.answers import answer_schema
from tokendex.structures.chat.format import ChatFormat
from tokendex.structures.chat.structure import Demands, turn_format
from tokendex.structures.records import field
from tokendex.structures.tags import structural_tag
from tokendex.structures.tool_choice import read_tool_choice
from tokendex.structures.tools import read_tools


def tool_calls(
    tools: object,
    format: ChatFormat
    | Literal["hermes", "qwen_xml", "llama3", "mistral", "mistral_json", "harmony"] = "hermes",
    *,
    tool_choice: object = "auto",
    parallel_tool_calls: bool | None = True,
    reasoning: bool | Literal["open"] | None = None,
    any_order: bool = True,
    answer: object = None,
) -> dict[str, Any]:
    """The structure of an assistant's turn, in the format that the model's chat template uses.

    `tools` lists functions, Pydantic models, or tools as an API's clients describe them. `tool_choice` is
    "auto", "required", "none", a tool's name, or a client's dict. `reasoning=True` lets the turn begin with a
    thought, and "open" says that the prompt has begun one; the default is what a `ChatFormat`'s template
    implies. `any_order=False` leaves the order to `key_order`. With a schema or a type as `answer`, a turn
    that calls nothing is that JSON.
    """
    form = format if isinstance(format, ChatFormat) else ChatFormat.named(format)
    if parallel_tool_calls is None:  # A request leaves it unset.
        parallel_tool_calls = True
    for name, flag in ("parallel_tool_calls", parallel_tool_calls), ("any_order", any_order):
        if not isinstance(flag, bool):
            raise UsageError(f"{name} must be True or False, not {excerpt(flag)}.")
    known = read_tools(tools)
    if tool_choice in (None, "auto"):
        tool_choice = field(tools, "toolChoice")  # Bedrock's toolConfig holds both.
    mode, names, allows_several = read_tool_choice(tool_choice, known)
    demands = Demands(
        known,
        names,
        may_answer=mode in ("auto", "none"),
        may_call=mode != "none",
        parallel=parallel_tool_calls and allows_several,
        reasoning=form._checked(reasoning),
        any_order=any_order,
        answer=None if answer is None else answer_schema(answer),
    )
    return structural_tag(turn_format(form._description, demands))
