"""The value of a JSON text that stops anywhere.

{"name": "Ad      ->  {"name": "Ad"}
{"a": 1, "ag      ->  {"a": 1}
[1, 48            ->  [1], since 48 may be the start of 48250
"""

from __future__ import annotations

import json
import re
from typing import Any

# An escape counts once it is whole, and the first half of a surrogate pair once more text follows.
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\]++|\\[^u]|\\u(?![dD][89abAB]..(?:\\(?:u.{0,3})?)?\Z).{4})*+)(?P<quote>")?"""
    r"|(?P<sign>[][{}:,])|(?P<word>[^][{}:,\s]+)",
    re.DOTALL,
)
_CLOSERS = {"{": "}", "[": "]"}


def partial_json(text: str, is_whole: bool) -> Any:
    """None if no value has begun, or if Python cannot read the text as JSON."""
    closers: list[str] = []
    end, suffix, is_key = len(text) * is_whole, "", False
    for token in () if is_whole else _TOKEN.finditer(text):
        if sign := token["sign"]:
            if sign in _CLOSERS:
                closers.append(_CLOSERS[sign])
            elif sign in "]}":
                del closers[-1:]
            is_key = sign in "{," and closers[-1:] == ["}"]
            if sign not in ":,":
                end = token.end()
        elif token["string"]:
            if not is_key:
                end, suffix = token.end(), "" if token["quote"] else '"'
            if not token["quote"]:
                break
        elif token.end() < len(text) or token["word"] in ("true", "false", "null"):
            end = token.end()
    try:
        return json.loads(text[:end] + suffix + "".join(reversed(closers)))
    except (ValueError, RecursionError):
        return None
