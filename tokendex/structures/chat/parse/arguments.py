"""A call's arguments, in any style."""

import json
from typing import Any

from tokendex.frontends.schema import delimiters_of
from tokendex.structures.chat.description import Style
from tokendex.structures.chat.parse.brackets import read_json, read_keywords, read_quoted
from tokendex.structures.chat.parse.elements import Elements
from tokendex.structures.chat.parse.stream import Reading, Stream


def read_arguments(stream: Stream, style: Style, schema: object) -> Reading[Any]:
    if style in ("json", "python"):
        return read_json(stream) if style == "json" else read_keywords(stream)
    marks = delimiters_of(style)
    if "quote" in marks:
        return read_quoted(stream, marks["quote"])
    return Elements(stream, marks).arguments(json.loads(schema) if isinstance(schema, str) else schema)
