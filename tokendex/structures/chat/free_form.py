"""The arguments of a tool whose input is text under a grammar. They are one string, written in the style."""

from typing import NamedTuple

from tokendex.frontends.schema import delimiters_of
from tokendex.structures.chat.description import Style, Texts
from tokendex.structures.custom_tools import INPUT


class Frame(NamedTuple):
    """What stands around the input."""

    before: Texts
    after: Texts
    delimiter: str = ""  # At which the input ends. With none, it is escaped as in a JSON string.


def frame_of(style: Style) -> Frame:
    if style == "json":
        return Frame((f'{{"{INPUT}": "', f'{{"{INPUT}":"'), ('"}',))
    if style == "python":
        return Frame((f'({INPUT}="',), ('")',))
    marks = delimiters_of(style)
    if quote := marks.get("quote"):
        return Frame((f"{{{INPUT}:{quote}",), (f"{quote}}}",), quote)
    padding = "\n" * marks["is_padded"]
    key, opening = f"{marks['before_key']}{INPUT}{marks['after_key']}", marks["openings"]["string"] + padding
    closing = padding + marks["closing"] + f"{INPUT}>" * bool(marks["marker"])
    gaps = ("", "\n") if marks["has_key_tag"] else ("",)
    return Frame(tuple(key + gap + opening for gap in gaps), (closing, f"{closing}\n"), marks["closing"])
