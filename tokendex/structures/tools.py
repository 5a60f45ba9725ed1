"""From any description of tools to their names and the schemas of their arguments."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping

from tokendex.errors import SchemaError, excerpt, reworded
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
_HOLD_THE_TOOL = ("function", "toolSpec")
_HOLD_TOOLS = ("function_declarations", "functionDeclarations")
_KINDS = "a function, a Pydantic model, or a dict with a 'name' and its 'parameters'"


def read_tools(tools: object) -> dict[str, object]:
    """Each tool's schema, by its name."""
    if (listed := field(tools, "tools")) is not None:  # MCP's result of tools/list, or Bedrock's toolConfig.
        tools = listed
    elif field(tools, *_HOLD_TOOLS) is not None:
        tools = [tools]
    is_one = isinstance(tools, str | bytes | Mapping) or hasattr(tools, "model_dump")
    if is_one or not isinstance(tools, Iterable):
        raise SchemaError(
            f"tools must be a list, not {excerpt(tools)}", remedy="Put even a single tool in one"
        )
    schemas: dict[str, object] = {}
    places: dict[str, int] = {}
    for place, entry in enumerate(tools):
        try:
            found = list(map(_read_tool, _tools_in(entry)))
        except SchemaError as error:
            raise reworded(error, outer=f"tools[{place}]") from None
        for name, schema in found:
            if name in schemas:
                raise SchemaError(
                    f"tools[{places[name]}] and tools[{place}] are both named {name!r:.80}",
                    remedy="Rename one",
                )
            schemas[name], places[name] = schema, place
    if not schemas:
        raise SchemaError(
            "There are no tools", remedy="Pass at least one, or generate without this constraint"
        )
    return schemas


def _tools_in(entry: object) -> Iterable[object]:
    """One of Gemini's entries holds several tools, and Bedrock's mark for its prompt cache none."""
    if isinstance(declared := field(entry, *_HOLD_TOOLS), list | tuple):
        for key, value in _fields(as_dict(entry)).items():
            if key not in _HOLD_TOOLS and value is not None:
                raise SchemaError(
                    f"It has {key!r:.80}, and only a function can be called", remedy="Leave that out"
                )
        return declared
    return [] if isinstance(entry, Mapping) and entry.keys() == {"cachePoint"} else [entry]


def _read_tool(tool: object) -> tuple[str, object]:
    if isinstance(tool, type) or inspect.isfunction(tool) or inspect.ismethod(tool):
        return tool.__name__, arguments_schema(tool)
    if callable(tool) and hasattr(tool, "__wrapped__"):  # As functools.cache returns.
        return _read_tool(tool.__wrapped__)
    # Anthropic's custom tool is a function. OpenAI's takes free text, and has no schema.
    is_anthropics = field(tool, "type") == "custom" and field(tool, "input_schema") is not None
    if (kind := field(tool, "type")) not in (None, "function") and not is_anthropics:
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
                return name, arguments_schema(parameters)
    for holder in record, tool:
        for key, value in _fields(holder).items():
            # Otherwise a misplaced schema would quietly make a tool that takes nothing.
            if value is not record and _may_be_parameters(key, value):
                raise SchemaError(
                    f"It has {key!r:.80} but no 'parameters'",
                    remedy='Put the whole schema under that key, or write "parameters": {"type": "object", '
                    '"properties": {}} if it takes none',
                )
    return name, no_arguments()


def _fields(record: object) -> Mapping[str, object]:
    if isinstance(record, Mapping):
        return record
    return getattr(record, "__dict__", {}) | (getattr(record, "model_extra", None) or {})


def _may_be_parameters(key: str, value: object) -> bool:
    if key in _HOLD_METADATA:
        return bool(field(value, "properties"))
    return key not in _HOLD_THE_RESULT and may_hold_a_schema(value)
