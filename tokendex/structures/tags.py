"""The formats of a structural tag, as dicts. Where a part is a string, it is that literal."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, TypeAlias

from tokendex.frontends.schema import describe_schema

Format: TypeAlias = dict[str, Any]


def structural_tag(format: Format) -> dict[str, Any]:
    return {"type": "structural_tag", "format": format}


def _format(part: Format | str) -> Format:
    return {"type": "const_string", "value": part} if isinstance(part, str) else part


def sequence(*parts: Format | str) -> Format:
    return {"type": "sequence", "elements": list(map(_format, parts))}


def either(*parts: Format | str) -> Format:
    return {"type": "or", "elements": list(map(_format, parts))}


def optional(part: Format | str) -> Format:
    return {"type": "optional", "content": _format(part)}


def star(part: Format) -> Format:
    return {"type": "star", "content": part}


def plus(part: Format) -> Format:
    return {"type": "plus", "content": part}


def regex(pattern: str) -> Format:
    return {"type": "regex", "pattern": pattern}


def token(text: str) -> Format:
    return {"type": "token", "token": text}


def any_text(*excludes: str) -> Format:
    return {"type": "any_text", "excludes": list(excludes)}


def tag(begin: str, content: Format, end: str) -> Format:
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def separated(tags: Iterable[Format], separator: str, *, many: bool) -> Format:
    """One of the tags, or with `many` one or more."""
    return {
        "type": "tags_with_separator",
        "tags": list(tags),
        "separator": separator,
        "at_least_one": True,
        "stop_after_first": not many,
    }


def json_schema(schema: object, **fields: object) -> Format:
    return {"type": "json_schema", "json_schema": schema, **fields}


def exact_schema(schema: object) -> object:
    """As JSON values, or as JSON text where a number has more digits than a float keeps."""
    text = describe_schema(schema, {})[0]
    value = json.loads(text)
    return value if json.dumps(value, ensure_ascii=False, separators=(",", ":")) == text else text
