"""Each XML style's tags. A member is `before_key`, a key, `after_key`, a type, a value and `closing`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tokendex.schema.values import ARRAY, BOOLEAN, NULL, NUMBER, OBJECT, STRING, TYPES


class Tags(NamedTuple):
    before_key: str
    after_key: tuple[str, ...]  # A line end may stand between the parts.
    closing: str
    not_in_keys: str = ""  # Characters at which a parser would take the key to end.
    types: Mapping[int, str] = {}  # The type attribute's value, and the end of the opening tag.
    escapes: Mapping[str, str] = {}  # Of the characters of a listed key.
    is_padded: bool = False  # One line end on each side of a value is no part of it.
    before_item: str = ""  # With one, arrays and objects are tags at every depth. Without, they are JSON.
    marker: str = ""  # What starts every tag, if a closing tag repeats the name of its element.


_MINIMAX = "]<]minimax[>["
_ATTRIBUTE = {"&": "&amp;", '"': "&quot;"}
_TYPE_NAMES = {
    NULL: "null",
    BOOLEAN: "boolean",
    NUMBER: "number",
    STRING: "string",
    ARRAY: "array",
    OBJECT: "object",
}


def _deepseek(name: str) -> Tags:
    types = dict.fromkeys(TYPES, 'false">') | {STRING: 'true">'}
    return Tags(f'<{name} name="', ('" string="',), f"</{name}>", '"', types)


TAGS = {
    "qwen_xml": Tags("<parameter=", (">",), "</parameter>", "<>", is_padded=True),
    "minimax_xml": Tags('<parameter name="', ('">',), "</parameter>", '"<>'),
    "minimax_m3_xml": Tags(
        f"{_MINIMAX}<", (">",), f"{_MINIMAX}</", "<>", before_item=f"{_MINIMAX}<item>", marker=_MINIMAX
    ),
    "deepseek_xml": _deepseek("｜DSML｜parameter"),
    "deepseek_v4_1_xml": _deepseek("｜DSML｜ parameter"),
    "glm_xml": Tags("<arg_key>", ("</arg_key>", "<arg_value>"), "</arg_value>", "<"),
    "cohere_xml": Tags(
        '<cofl:value name="',
        ('" type="',),
        "</cofl:value>",
        types=dict.fromkeys(TYPES, 'json">') | {STRING: 'raw">', ARRAY: 'list">', OBJECT: 'dict">'},
        escapes=_ATTRIBUTE | {"<": "&lt;", ">": "&gt;"},
        before_item='<cofl:value type="',
    ),
    "kimi_k3_xml": Tags(
        '<|open|>argument key="',
        ('" type="',),
        "<|close|>argument<|sep|>",
        "<",
        {domain: f'{name}"<|sep|>' for domain, name in _TYPE_NAMES.items()},
        _ATTRIBUTE,
    ),
}
