"""OpenAI's custom tools, whose input is text. A template knows only functions, so each has one parameter."""

from typing import Any

from tokendex.errors import SchemaError, excerpt
from tokendex.structures.records import field

INPUT = "input"


def read_input(format: object) -> tuple[dict[str, Any], str | None]:
    """The schema of its arguments, and the Lark grammar of its input if it has one."""
    text: dict[str, Any] = {"type": "string", "description": "The tool's input, as text."}
    schema = {
        "type": "object",
        "properties": {INPUT: text},
        "required": [INPUT],
        "additionalProperties": False,
    }
    if format is None or field(format, "type") == "text":
        return schema, None
    grammar = field(format, "grammar") or format  # The Responses API does not nest it.
    syntax, definition = field(grammar, "syntax"), field(grammar, "definition")
    if (
        field(format, "type") != "grammar"
        or syntax not in ("lark", "regex")
        or not isinstance(definition, str)
    ):
        raise SchemaError(
            f"Its 'format' is {excerpt(format)}",
            remedy='Write {"type": "text"}, or {"type": "grammar", "syntax": "lark" or "regex", '
            '"definition": ...}',
        )
    if syntax == "regex":
        text["pattern"] = f"^(?:{definition})$"
        return schema, None
    text["description"] = f"The tool's input, as text under this Lark grammar:\n{definition}"
    return schema, definition
