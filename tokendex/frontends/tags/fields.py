"""A format of a structure and its fields, checked as they are read."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import Any, NoReturn, Unpack

from tokendex.errors import Parts, SchemaError

_REQUIRED: Any = object()
_WRITE_A_TAG = 'Write {"type": "structural_tag", "format": ...}'
NO_TAG: Parts = {"remedy": f"{_WRITE_A_TAG}, or use tokendex.structures", "client_remedy": _WRITE_A_TAG}
_DISPATCH = {"tags", "at_least_one", "stop_after_first"}
FIELDS: dict[str, set[str]] = {
    "const_string": {"value"},
    "regex": {"pattern", "syntax"},
    "grammar": {"grammar", "syntax", "escaped", "excludes"},
    "json_schema": {"json_schema", "style", "any_order", "max_whitespace_cnt", "one_line", "excludes"},
    "qwen_xml_parameter": {"json_schema"},
    "any_text": {"excludes", "max_tokens", "max_chars"},
    "token": {"token"},
    "exclude_token": {"exclude_tokens"},
    "any_tokens": {"exclude_tokens", "max_tokens"},
    "sequence": {"elements"},
    "or": {"elements"},
    "optional": {"content"},
    "plus": {"content"},
    "star": {"content"},
    "repeat": {"content", "min", "max"},
    "tag": {"begin", "content", "end"},
    "triggered_tags": {"triggers", "excludes", *_DISPATCH},
    "token_triggered_tags": {"trigger_tokens", "exclude_tokens", *_DISPATCH},
    "tags_with_separator": {"separator", *_DISPATCH},
    "dispatch": {"rules", "loop", "excludes"},
    "token_dispatch": {"rules", "loop", "exclude_tokens"},
}


def structure_error(pointer: str, cause: str, **parts: Unpack[Parts]) -> SchemaError:
    parts |= {"subject": "The structure", "place": pointer}
    return SchemaError(cause, **parts)


class Value:
    """Any part of a structure, with its JSON pointer."""

    __slots__ = ("pointer", "raw")

    def __init__(self, raw: Any, pointer: str) -> None:
        self.raw, self.pointer = raw, pointer

    def fail(self, cause: str, remedy: str) -> NoReturn:
        raise structure_error(self.pointer, cause, remedy=remedy)

    def expect(self, expected: str) -> NoReturn:
        self.fail(f"must be {expected}, not {json.dumps(self.raw, ensure_ascii=False):.80}", "Correct it")

    def text(self, *, may_be_empty: bool = True) -> str:
        if type(self.raw) is not str or not (self.raw or may_be_empty):
            self.expect("a string" if may_be_empty else "a string that is not empty")
        if not self.raw.isascii() and any("\ud800" <= character <= "\udfff" for character in self.raw):
            self.fail("holds half of a surrogate pair, which no text can", "Write the whole character")
        return self.raw

    def one_of(self, names: Collection[str]) -> str:
        if self.text() not in names:
            self.expect(f"one of {', '.join(names)}")
        return self.text()

    def flag(self) -> bool:
        return self.raw if type(self.raw) is bool else self.expect("true or false")

    def count(self, least: int = 0) -> int:
        is_count = type(self.raw) is int and self.raw >= least
        return int(self.raw) if is_count else self.expect(f"an integer from {least} up")

    def items(self, *, may_be_empty: bool = True) -> Iterator[Value]:
        if type(self.raw) is not list or not (self.raw or may_be_empty):
            self.expect("a list" if may_be_empty else "a list that is not empty")
        return (Value(item, f"{self.pointer}/{place}") for place, item in enumerate(self.raw))

    def words(self) -> list[str]:
        return [item.text(may_be_empty=False) for item in self.items()]

    def has(self, field: str) -> bool:
        return self.raw.get(field) is not None

    def field(self, name: str, default: Any = _REQUIRED) -> Value:
        """A null is the same as no field."""
        if (raw := self.raw.get(name)) is None and (raw := default) is _REQUIRED:
            self.fail(f"has no {name!r}", "Add that field")
        return Value(raw, f"{self.pointer}/{name}")

    def with_fields(self, fields: set[str], what: str) -> Value:
        if type(self.raw) is not dict:
            self.expect(f"{what}, as an object")
        for field in self.raw:
            if field not in fields and field != "type" and self.raw[field] is not None:
                remedy = f"Remove it, or write one of {', '.join(sorted(fields))}"
                self.fail(f"has the field {field!r:.80}, which {what} does not take", remedy)
        return self

    def format_type(self, only: str | None = None) -> str:
        """The type of a format, whose fields it checks. Where only one type can stand, it may go unsaid."""
        if type(self.raw) is not dict:
            self.expect('a format, such as {"type": "any_text"}')
        kind = self.raw.get("type", only)
        if type(kind) is not str or kind not in FIELDS or (only and kind != only):
            self.field("type").one_of([only] if only else FIELDS)
        self.with_fields(FIELDS[str(kind)], f"the type {kind}")
        return str(kind)
