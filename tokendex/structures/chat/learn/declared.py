"""What a tokenizer's `response_template` says that its chat template may never show."""

from typing import NamedTuple

from tokendex.structures.records import field


class Declared(NamedTuple):
    thought: tuple[str, str] | None  # Its opening and its close.
    ends: tuple[str, ...]


def read_response_template(template: object) -> Declared:
    """Only its literals count. A structure cannot be written from a regex that merely finds a call."""
    fields = field(template, "fields")
    thought, content = field(fields, "reasoning_content", "thinking", "reasoning"), field(fields, "content")
    opens, closes = _literals(field(thought, "open")), _literals(field(thought, "close"))
    # Content with an opening of its own is a part of the turn, and its close need not end that.
    ends = () if field(content, "open", "open_pattern") else _literals(field(content, "close"))
    return Declared((opens[0], closes[0]) if opens and closes else None, ends)


def _literals(value: object) -> tuple[str, ...]:
    texts = value if isinstance(value, list) else [value]
    return tuple(text for text in texts if isinstance(text, str) and text.strip())
