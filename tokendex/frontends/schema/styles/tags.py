"""Each XML style's tags. A member is `before_key`, a key, `after_key`, an opening, a value and `closing`."""

from collections.abc import Mapping
from typing import NamedTuple

from tokendex.frontends.schema.values import ARRAY, NUMBER, OBJECT, STRING, TYPE_NAMES, TYPES


class Tags(NamedTuple):
    before_key: str
    after_key: str
    openings: Mapping[int, str]  # By type. None is empty, so that each kind of value has a start of its own.
    closing: str
    not_in_keys: str = ""  # Characters at which a parser would take the key to end.
    escapes: Mapping[str, str] = {}  # Of the characters of a listed key.
    has_key_tag: bool = False  # A line end may then follow `after_key`.
    is_padded: bool = False  # One line end on each side of a value is no part of it.
    has_python_words: bool = False  # A whole value may be True, False or None.
    before_item: str = ""  # With one, arrays and objects are tags at every depth. Without, they are JSON.
    marker: str = ""  # What starts every tag, if a closing tag repeats the name of its element.

    @property
    def names_types(self) -> bool:
        return self.openings[STRING] != self.openings[NUMBER]


_MINIMAX = "]<]minimax[>["
_ATTRIBUTE = {"&": "&amp;", '"': "&quot;"}
_TYPE_NAMES = {domain: name for name, domain in TYPE_NAMES.items() if name != "integer"}


def _always(opening: str) -> dict[int, str]:
    return dict.fromkeys(TYPES, opening)


def _deepseek(name: str) -> Tags:
    return Tags(f'<{name} name="', '" string="', _always('false">') | {STRING: 'true">'}, f"</{name}>", '"')


TAGS = {
    "qwen_xml": Tags(
        "<parameter=", "", _always(">"), "</parameter>", "<>", is_padded=True, has_python_words=True
    ),
    "minimax_xml": Tags('<parameter name="', "", _always('">'), "</parameter>", '"<>'),
    "minimax_m3_xml": Tags(
        f"{_MINIMAX}<",
        "",
        _always(">"),
        f"{_MINIMAX}</",
        "<>",
        before_item=f"{_MINIMAX}<item",
        marker=_MINIMAX,
    ),
    "deepseek_xml": _deepseek("｜DSML｜parameter"),
    "deepseek_v4_1_xml": _deepseek("｜DSML｜ parameter"),
    "glm_xml": Tags("<arg_key>", "</arg_key>", _always("<arg_value>"), "</arg_value>", "<", has_key_tag=True),
    "cohere_xml": Tags(
        '<cofl:value name="',
        '" type="',
        _always('json">') | {STRING: 'raw">', ARRAY: 'list">', OBJECT: 'dict">'},
        "</cofl:value>",
        escapes=_ATTRIBUTE | {"<": "&lt;", ">": "&gt;"},
        before_item='<cofl:value type="',
    ),
    "kimi_k3_xml": Tags(
        '<|open|>argument key="',
        '" type="',
        {domain: f'{name}"<|sep|>' for domain, name in _TYPE_NAMES.items()},
        "<|close|>argument<|sep|>",
        "<",
        _ATTRIBUTE,
    ),
}
