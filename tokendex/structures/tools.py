"""From any description of tools to their names and the schemas of their arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from tokendex.errors import SchemaError, excerpt, reworded
from tokendex.structures.custom_tools import read_input
from tokendex.structures.parameters import arguments_schema, no_arguments
from tokendex.structures.records import as_dict, field, may_hold_a_schema

_HOLD_THE_SCHEMA = (
    *("parameters", "inputSchema", "input_schema", "parametersJsonSchema", "parameters_json_schema"),
)
_HOLD_THE_RESULT = frozenset(
    {
        *("outputSchema", "output_schema", "return", "returns"),
        *("response", "responseJsonSchema", "response_json_schema"),
    }
)
_HOLD_METADATA = frozenset(
    {
        *("description", "annotations", "_meta", "meta", "metadata", "icons", "execution", "tags"),
        *("cache_control", "allowed_callers", "input_examples", "examples"),
    }
)
_HOLD_THE_TOOL = ("function", "toolSpec", "custom")
_HOLD_TOOLS = ("function_declarations", "functionDeclarations")
_HAVE_SIGNATURES = (type, FunctionType, MethodType)
_KINDS = "a function, a Pydantic model, or a dict with a 'name' and its 'parameters'"


class Tool(NamedTuple):
    name: str
    schema: object  # Of its arguments.
    record: object = None  # The part of a client's description that has its name.
    parameters: object = None  # As that gives them, with their descriptions.
    function: Any = None  # Or the Pydantic model, where the tool is one.
    grammar: str | None = None  # Of a custom tool's input.


def read_tools(tools: object) -> dict[str, Tool]:
    """Each by its name."""
    if (listed := field(tools, "tools")) is not None:  # MCP's result of tools/list, or Bedrock's toolConfig.
        tools = listed
    elif field(tools, *_HOLD_TOOLS) is not None:
        tools = [tools]
    is_one = isinstance(tools, str | bytes | Mapping) or hasattr(tools, "model_dump")
    if is_one or not isinstance(tools, Iterable):
        raise SchemaError(
            f"tools must be a list, not {excerpt(tools)}", remedy="Put even a single tool in one"
        )
    known: dict[str, Tool] = {}
    places: dict[str, int] = {}
    for place, entry in enumerate(tools):
        try:
            found = _read_entry(entry)
        except SchemaError as error:
            raise reworded(error, outer=f"tools[{place}]") from None
        for tool in found:
            if (name := tool.name) in known:
                raise SchemaError(
                    f"tools[{places[name]}] and tools[{place}] are both named {name!r:.80}",
                    remedy="Rename one",
                )
            known[name], places[name] = tool, place
    if not known:
        raise SchemaError(
            "There are no tools", remedy="Pass at least one, or generate without this constraint"
        )
    return known


def _read_entry(entry: object) -> list[Tool]:
    if field(entry, "type") != "namespace":
        return [_read_tool(tool) for tool in _tools_in(entry)]
    space, tools = field(entry, "name"), field(entry, "tools")
    if not isinstance(space, str) or not space or not isinstance(tools, list | tuple):
        raise SchemaError("It is a namespace that lacks a 'name' or a list of 'tools'", remedy="Give it both")
    return [tool._replace(name=f"{space}.{tool.name}") for tool in map(_read_tool, tools)]


def _tools_in(entry: object) -> Iterable[object]:
    """One of Gemini's entries holds several tools, and Bedrock's mark for its prompt cache none."""
    if isinstance(declared := field(entry, *_HOLD_TOOLS), list | tuple):
        for key, value in _fields(as_dict(entry)).items():
            if key not in _HOLD_TOOLS and value is not None:
                raise SchemaError(
                    f"It has {key!r:.80}, and only a function can be called", remedy="Leave that out"
                )
        return declared
    return [] if field(entry, "cachePoint") is not None and len(_fields(entry)) == 1 else [entry]


def _read_tool(tool: object) -> Tool:
    if isinstance(tool, _HAVE_SIGNATURES):
        return Tool(tool.__name__, arguments_schema(tool), function=tool)
    if callable(tool) and hasattr(tool, "__wrapped__"):  # As functools.cache returns.
        return _read_tool(tool.__wrapped__)._replace(function=tool)
    if (kind := field(tool, "type")) not in (None, "function", "custom"):
        raise SchemaError(
            f"Its 'type' is {excerpt(kind)}, and only a function can be called", remedy=f"Pass {_KINDS}"
        )
    record = field(tool, *_HOLD_THE_TOOL) or tool
    is_record = isinstance(record, Mapping) or any(hasattr(record, key) for key in _HOLD_THE_SCHEMA)
    if not is_record or not isinstance(name := field(record, "name"), str) or not name:
        raise SchemaError(f"{excerpt(tool)} is no tool that has a name", remedy=f"Pass {_KINDS}")
    for holder in record, tool:
        for key in _HOLD_THE_SCHEMA:
            if (parameters := field(holder, key)) not in (None, {}, [], ""):
                return Tool(name, arguments_schema(parameters), record, parameters)
    # Anthropic's custom tool is a function. OpenAI's takes free text, and has no schema.
    is_free_form = kind == "custom" and field(tool, "input_schema") is None
    for holder in record, tool:
        for key, value in _fields(holder).items():
            # Otherwise a misplaced schema would quietly make a tool that takes nothing.
            if (
                value is not record
                and not (is_free_form and key == "format")
                and _may_be_parameters(key, value)
            ):
                raise SchemaError(
                    f"It has {key!r:.80} but no 'parameters'",
                    remedy='Put the whole schema under that key, or write "parameters": {"type": "object", '
                    '"properties": {}} if it takes none',
                )
    schema, grammar = read_input(field(record, "format")) if is_free_form else (no_arguments(), None)
    return Tool(name, schema, record, grammar=grammar)


def _fields(record: object) -> Mapping[str, object]:
    if isinstance(record, Mapping):
        return record
    return getattr(record, "__dict__", {}) | (getattr(record, "model_extra", None) or {})


def _may_be_parameters(key: str, value: object) -> bool:
    if key in _HOLD_METADATA:
        return bool(field(value, "properties"))
    return key not in _HOLD_THE_RESULT and may_hold_a_schema(value)
