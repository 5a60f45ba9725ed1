"""Arguments in brackets: JSON, Python's keywords, or Gemma's quoting. The last two are read as JSON."""

import json
import re
from typing import Any

from tokendex.structures.chat.parse.stream import Malformed, Reading, Stream

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
# A string that is never closed takes the rest, or each quote in it would be tried again.
_IN_PYTHON = re.compile(r"""(?s)"(?:[^"\\]|\\.)*+"?|'(?P<single>(?:[^'\\]|\\.)*+)'|'.*|[A-Z][a-z]++""")
_KEYWORD = re.compile(r"""\s*([^\s=,()[\]{}'"]+)\s*=""")
_BARE_KEY = re.compile(r"(?<=[{,])([^:,{}[\]]++):")


def _no_constant(name: str) -> None:
    raise ValueError(name)


# Not strict, so that a string in single quotes may hold a line feed, as templates write it.
_DECODER = json.JSONDecoder(parse_constant=_no_constant, strict=False)


def json_value(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        raise Malformed from None


def python_value(text: str) -> Any:
    return json_value(_IN_PYTHON.sub(_as_json, text))


def _as_json(found: re.Match[str]) -> str:
    if found.lastgroup != "single":
        return _PYTHON_WORDS.get(found[0], found[0])
    changes = {"\\'": "'", '"': '\\"'}
    return '"' + re.sub(r'(?s)\\.|"', lambda each: changes.get(each[0], each[0]), found["single"]) + '"'


def read_json(stream: Stream) -> Reading[Any]:
    yield from _expect(stream, "{")
    return json_value("{" + (yield from _inside(stream, "}", ('"',)))[0] + "}")


def read_keywords(stream: Stream) -> Reading[Any]:
    yield from _expect(stream, "(")
    arguments, stop = {}, ","
    while stop == ",":
        text, stop = yield from _inside(stream, ",)", ('"', "'"))
        if found := _KEYWORD.match(text):
            arguments[found[1]] = python_value(text[found.end() :])
        elif text.strip() or stop == ",":
            raise Malformed
    return arguments


def read_quoted(stream: Stream, quote: str) -> Reading[Any]:
    yield from _expect(stream, "{")
    parts = ("{" + (yield from _inside(stream, "}", (quote,), has_escapes=False))[0] + "}").split(quote)
    parts[1::2] = map(json.dumps, parts[1::2])
    parts[::2] = (_BARE_KEY.sub(lambda key: f"{json.dumps(key[1].strip())}:", part) for part in parts[::2])
    return json_value("".join(parts))


def _expect(stream: Stream, bracket: str) -> Reading[None]:
    if not (yield from stream.skip(((bracket,),))):
        raise Malformed


def _inside(
    stream: Stream, stops: str, quotes: tuple[str, ...], has_escapes: bool = True
) -> Reading[tuple[str, str]]:
    """The text before the first of the stops that is in no string and no bracket, and that stop."""
    parts: list[str] = []
    depth, signs = 0, (*dict.fromkeys("{}[]" + stops), *quotes)
    while True:
        text, sign = yield from stream.through(signs)
        if sign in stops and not depth:
            return "".join([*parts, text]), sign
        parts += text, sign
        depth += (sign in "{[") - (sign in "}]")
        if depth < 0:
            raise Malformed
        while sign in quotes:
            text, stop = yield from stream.through((sign, "\\") if has_escapes else (sign,))
            parts += text, stop
            if stop == sign:
                break
            parts.append((yield from stream.character()))
