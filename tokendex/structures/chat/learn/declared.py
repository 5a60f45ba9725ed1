"""What a tokenizer's `response_template` says that its chat template may never show."""

import importlib
import re
from itertools import islice, product
from typing import Any, NamedTuple

from tokendex.structures.chat.description import NAME
from tokendex.structures.chat.messages import KEY, VALUE, CallText
from tokendex.structures.records import field

_MOST_SPELLINGS = 16


class Declared(NamedTuple):
    thought: tuple[str, str] | None  # Its opening and its close.
    ends: tuple[str, ...]
    call: CallText | None


def read_response_template(template: object) -> Declared:
    fields = field(template, "fields")
    thought, content = field(fields, "reasoning_content", "thinking", "reasoning"), field(fields, "content")
    opens, closes = _texts(thought, "open"), _texts(thought, "close")
    # Content with an opening of its own is a part of the turn, and its close need not end that.
    ends = () if field(content, "open", "open_pattern") else _texts(content, "close")
    call = _call(field(fields, "tool_calls"))
    return Declared((opens[0], closes[0]) if opens and closes else None, ends, call)


def _call(region: object) -> CallText | None:
    """None unless it says all of a call."""
    opens, closes = _texts(region, "open", name=NAME), _texts(region, "close")
    function, options = field(field(region, "transform"), "function"), field(region, "content_args")
    if not opens or not closes or field(region, "transform_each"):
        return None
    has_name = function == {"name": "{name}", "arguments": "{content}"} and NAME in opens[0]
    repeats = field(region, "repeats") is True
    if field(region, "content") == "json" and not options:
        if function == "{content}":
            return CallText(f'{opens[0]}{{"name": "{NAME}", "arguments": ', "}" + closes[0], repeats)
        return CallText(opens[0], closes[0], repeats) if has_name else None
    members = _texts(options, "tag", key=KEY, value=VALUE)
    is_tags = field(region, "content") == "xml-inline" and has_name and members
    return CallText(opens[0], closes[0], repeats, members[0]) if is_tags else None


def _texts(region: object, anchor: str, **holes: str) -> tuple[str, ...]:
    """Its literals, or the shortest texts of its pattern. `holes` stand for the groups of those names."""
    given = field(region, anchor)
    texts = given if isinstance(given, list) else [given]
    if isinstance(pattern := field(region, f"{anchor}_pattern"), str):
        try:
            tree = importlib.import_module("re._parser").parse(pattern)
        except (re.error, RecursionError, OverflowError):  # The package `regex` has more syntax than `re`.
            return ()
        texts = _spellings(tree, {group: holes.get(name) for name, group in tree.state.groupdict.items()})
    return tuple(text for text in texts if isinstance(text, str) and text.strip())


def _spellings(tree: Any, holes: dict[int, str | None]) -> list[str]:
    parts = [_of_part(kind.name, value, holes) for kind, value in tree]
    return ["".join(each) for each in islice(product(*parts), _MOST_SPELLINGS)]


def _of_part(kind: str, value: Any, holes: dict[int, str | None]) -> list[str]:
    """No text, where one would be a guess."""
    if kind == "LITERAL":
        return [chr(value)]
    if kind == "BRANCH":
        return [text for option in value[1] for text in _spellings(option, holes)]
    if kind == "SUBPATTERN":
        return [hole] if (hole := holes.get(value[0])) else _spellings(value[3], holes)
    return [""] if kind == "AT" or (kind.endswith("REPEAT") and value[0] == 0) else []
