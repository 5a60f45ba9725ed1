"""Tools as a chat template takes them: OpenAI's list of functions, with their descriptions."""

import inspect
import json
import re
from typing import Any

from tokendex.frontends.schema import keywords
from tokendex.structures.parameters import arguments_schema
from tokendex.structures.records import field
from tokendex.structures.tools import Tool, read_tools

_PARAMETERS = re.compile(r"(?m)^(?:Args|Arguments|Parameters):\n((?:[ \t]+.*\n?|\n)*)")
_PARAMETER = re.compile(r"(?m)^([ \t]+)(\w+)(?: \(.*?\))?:(.*(?:\n\1[ \t].*)*)")


def tool_schemas(tools: object) -> list[dict[str, Any]]:
    """The tools for `apply_chat_template(tools=...)`, from any description that `tool_calls` takes."""
    return [{"type": "function", "function": _shown(tool)} for tool in read_tools(tools).values()]


def _shown(tool: Tool) -> dict[str, Any]:
    description, schema = _described(tool) if tool.function is not None else _given(tool)
    parameters = _with_single_types(schema)
    parameters.setdefault("properties", {})
    return {"name": tool.name, "description": description, "parameters": parameters}


def _given(tool: Tool) -> tuple[str, Any]:
    schema: Any = tool.schema
    if isinstance(tool.parameters, type):
        schema = _of_type(tool.parameters)
    elif isinstance(text := field(tool.parameters, "json") or tool.parameters, str):
        schema = arguments_schema(json.loads(text.removeprefix("\ufeff")))
    return str(field(tool.record, "description") or ""), json.loads(schema) if type(schema) is str else schema


def _of_type(annotation: Any) -> dict[str, Any]:
    """Pydantic's own schema, which is shorter than the one that is enforced and keeps its descriptions."""
    from pydantic import TypeAdapter
    from pydantic.json_schema import GenerateJsonSchema

    class WithoutTitles(GenerateJsonSchema):
        def field_title_should_be_set(self, schema: object) -> bool:
            return False

    schema = TypeAdapter(annotation).json_schema(schema_generator=WithoutTitles)
    if "$ref" in schema:  # A model that holds itself. Templates read only the root's properties.
        schema = schema["$defs"][schema["$ref"].rpartition("/")[2]] | {"$defs": schema["$defs"]}
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def _described(tool: Tool) -> tuple[str, Any]:
    """A docstring describes the tool, and its section `Args:` the parameters."""
    function = tool.function
    schema = _of_type(function if inspect.ismethod(function) else inspect.unwrap(function))
    text = inspect.cleandoc(function.__doc__ or "")
    for section in _PARAMETERS.findall(text):
        for _, name, words in _PARAMETER.findall(section):
            if name in schema.get("properties", ()):
                schema["properties"][name].setdefault("description", " ".join(words.split()))
    return _PARAMETERS.sub("", text).strip(), schema


def _with_single_types(schema: Any) -> Any:
    """A copy with `anyOf` for each list of types, on which some templates recurse without end."""
    if isinstance(schema, list):
        return list(map(_with_single_types, schema))
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for word, value in schema.items():
        if word in keywords.HOLD_SCHEMAS:
            copy[word] = _with_single_types(value)
        elif word in keywords.HOLD_MAPS | keywords.HOLD_DEFINITIONS and isinstance(value, dict):
            copy[word] = {key: _with_single_types(each) for key, each in value.items()}
    if isinstance(copy.get("type"), list) and "anyOf" not in copy:
        copy["anyOf"] = [{"type": name} for name in copy.pop("type")]
    return copy
