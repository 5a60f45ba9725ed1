"""From any description of tools to their names and the schemas of their arguments."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from tokendex.errors import SchemaError, excerpt
from tokendex.schema import describe_schema, read_json
from tokendex.structures.builders.tags import plain_schema

_HOLD_THE_SCHEMA = ("parameters", "inputSchema", "input_schema")
_HOLD_THE_RESULT = ("outputSchema", "output_schema")
_KINDS = "a function, a Pydantic model, or a dict with a 'name' and its 'parameters'"


def field(holder: object, name: str) -> Any:
    """Clients give the same record as a dict or as an object."""
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def read_tools(tools: object) -> dict[str, object]:
    """Each tool's schema, by its name."""
    if (listed := field(tools, "tools")) is not None:  # MCP's result of tools/list.
        tools = listed
    is_one = isinstance(tools, str | bytes | Mapping) or hasattr(tools, "model_dump")
    if is_one or not isinstance(tools, Iterable):
        raise SchemaError(f"tools must be a list, not {excerpt(tools)}. Put even a single tool in one.")
    schemas: dict[str, object] = {}
    for place, tool in enumerate(tools):
        try:
            name, schema = _read_tool(tool)
        except SchemaError as error:
            raise SchemaError(f"In tools[{place}]: {error}") from None
        if name in schemas:
            first = list(schemas).index(name)
            raise SchemaError(f"tools[{first}] and tools[{place}] are both named {name!r:.80}. Rename one.")
        schemas[name] = schema
    if not schemas:
        raise SchemaError("There are no tools. Pass at least one, or generate without this constraint.")
    return schemas


def _read_tool(tool: object) -> tuple[str, object]:
    if isinstance(tool, type) or inspect.isfunction(tool) or inspect.ismethod(tool):
        return tool.__name__, _arguments(tool)
    if callable(tool) and hasattr(tool, "__wrapped__"):  # As functools.cache returns.
        return _read_tool(tool.__wrapped__)
    if (kind := field(tool, "type")) not in (None, "function"):
        raise SchemaError(f"Its 'type' is {excerpt(kind)}, and only a function can be called. Pass {_KINDS}.")
    record = field(tool, "function") or tool
    is_record = isinstance(record, Mapping) or any(hasattr(record, key) for key in _HOLD_THE_SCHEMA)
    if not is_record or not isinstance(name := field(record, "name"), str) or not name:
        raise SchemaError(f"{excerpt(tool)} is no tool that has a name. Pass {_KINDS}.")
    for key in _HOLD_THE_SCHEMA:
        if (schema := field(record, key)) not in (None, {}):
            return name, _arguments(schema)
    for key, value in record.items() if isinstance(record, Mapping) else ():
        # Otherwise a misplaced schema would quietly make a tool that takes nothing.
        if key == "properties" or (key not in _HOLD_THE_RESULT and field(value, "properties")):
            raise SchemaError(f"It has {key!r:.80} but no 'parameters'. Put the whole schema under that key.")
    return name, {"type": "object", "additionalProperties": False, "properties": {}}


def _arguments(schema: object) -> object:
    if type(schema) is dict:
        return _as_object(schema)
    return plain_schema(_as_object(read_json(describe_schema(schema, {})[0], "schema")))


def _as_object(schema: object) -> object:
    """The root stays the root, since the schema's own references start there."""
    if schema is True:
        return {"type": "object"}
    if isinstance(schema, dict) and "$ref" in schema and "$schema" in schema:
        # Up to draft 7, a 'type' beside a '$ref' is ignored.
        schema = {**schema}
        others = schema["allOf"] if isinstance(schema.get("allOf"), list) else []
        schema["allOf"] = [*others, {"$ref": schema.pop("$ref")}]
    kind = schema.get("type", ["object"]) if isinstance(schema, dict) else schema
    if kind == "object":
        return schema
    if not isinstance(schema, dict) or not isinstance(kind, list) or "object" not in kind:
        raise SchemaError(
            f"A tool's arguments are an object, but these are {excerpt(kind)}. "
            "Give each argument a name, as a property or as a parameter that takes a keyword."
        )
    return {**schema, "type": "object"}
