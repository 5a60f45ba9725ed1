"""The `style` of a `json_schema`: a name, or the delimiters of a style that has none."""

from typing import Any

from tokendex.frontends.schema import STYLES
from tokendex.frontends.tags.fields import Value

_FLAGS = ("is_padded", "has_python_words", "repeats_key")
_TYPES = {"null", "boolean", "number", "string", "array", "object"}


def read_style(style: Value) -> Any:
    if type(style.raw) is not dict:
        return style.one_of(STYLES)
    if style.has("quote"):
        return {"quote": _delimiter(style.with_fields({"quote"}, "a style with a quote").field("quote"))}
    style.with_fields({"before_key", "openings", "closing", "wrapper", *_FLAGS}, "a style of tags")
    openings = style.field("openings").with_fields(_TYPES, "the opening of each type")
    return {  # A wrapper is a string's own text here. Only a parser takes it off.
        "before_key": style.field("before_key").text(may_be_empty=False),
        "openings": {name: openings.field(name).text(may_be_empty=False) for name in sorted(_TYPES)},
        "closing": _delimiter(style.field("closing")),
        **{flag: style.field(flag, False).flag() for flag in _FLAGS},
    }


def _delimiter(value: Value) -> str:
    """A string ends at the first one, so none may begin inside the string and end inside the next."""
    text = value.text(may_be_empty=False)
    if len(text) > 100 or text.isspace() or any(text.endswith(text[:size]) for size in range(1, len(text))):
        value.expect("a short delimiter that does not end as it begins, and is not only white space")
    return text
