"""What a server would drop from a client's request in silence: enforce it, or refuse it with the remedy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tokendex.errors import SchemaError, UsageError, excerpt, reworded
from tokendex.servers.metrics import counting_refusals
from tokendex.servers.remedies import for_client
from tokendex.structures import read_tools

# Where one server or another takes a constraint. Each ignores the fields that are not its own.
_FIELDS = (
    *("structured_outputs", "json_schema", "regex", "ebnf", "grammar", "structural_tag", "response_format"),
    *("guided_json", "guided_regex", "guided_choice", "guided_grammar", "tokendex_regex", "tokendex_schema"),
)
_LOOSE_FORMATS = "text", "json_object"


@counting_refusals()
def keep_constraint(request: Any, body: Mapping[str, Any]) -> None:
    """`request` is the server's Pydantic model of `body`, for chat, completions or responses."""
    known = [name for name in _FIELDS if name in type(request).model_fields]
    if "response_format" in known:
        form = request.response_format
        if form is not None and (schema := _schema_beside(body.get("response_format"))):
            envelope = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
            form = request.response_format = form.model_validate(envelope)
    else:
        form = request.text and request.text.format
        if form is not None and (schema := _schema_beside(body.get("text", {}).get("format"))):
            envelope = {"format": {"type": "json_schema", "name": "answer", "schema": schema}}
            form = request.text.format = request.text.model_validate(envelope).format
    # A client of several servers may send its constraint in the field of each.
    others = [name for name in known if name != "response_format"]
    if (form is not None and form.type not in _LOOSE_FORMATS) or any(
        getattr(request, name) for name in others
    ):
        return
    for name in _FIELDS:
        if name not in known and body.get(name):
            own = " or ".join(known if "response_format" in known else [*known, "text.format"])
            raise UsageError(
                f"tokendex: this server ignores the field {name!r} here, so it constrains nothing",
                remedy=f"Pass the constraint as {own}",
            )


def _schema_beside(envelope: object) -> Mapping[str, Any] | None:
    """The schema of a response format whose type would have the server ignore it."""
    if not isinstance(envelope, Mapping) or envelope.get("type") not in _LOOSE_FORMATS:
        return None
    schema = envelope.get("schema") or envelope.get("json_schema")
    if not schema:
        return None
    if envelope["type"] == "text":
        raise UsageError(
            "tokendex: the response format has a schema, but its type 'text' would allow any text",
            remedy="Make the type 'json_schema', or drop the schema",
        )
    if not isinstance(schema, Mapping):
        raise UsageError(f"tokendex: the response format's schema must be an object, not {excerpt(schema)}.")
    return schema if envelope.get("schema") else schema.get("schema", schema)


@counting_refusals()
def tools_to_enforce(tools: Sequence[Any], tool_choice: object) -> list[Any]:
    """Copies of a request's tools, with the schemas that `tool_calls` would give them.

    A server puts `parameters` into its constraint as they are, where wrapped or empty ones allow any JSON.
    """
    return [_mended(tool, tool_choice not in (None, "none", "auto")) for tool in tools]


def _mended(tool: Any, is_forced: bool) -> Any:
    if tool.type != "function":
        return tool
    function = getattr(tool, "function", tool)  # The Responses API has no such level.
    record = {**(function.model_extra or {}), "name": function.name, "parameters": function.parameters}
    try:
        (known,) = read_tools([record]).values()
    except SchemaError as error:
        if not is_forced and not function.strict:  # The server leaves its arguments free.
            return tool
        raise UsageError(for_client(reworded(error, outer=f"the tool {function.name!r:.80}"))) from None
    mended = function.model_copy(update={"parameters": known.schema})
    return mended if function is tool else tool.model_copy(update={"function": mended})
