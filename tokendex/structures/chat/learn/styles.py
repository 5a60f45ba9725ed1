"""The styles in which a template may write arguments, and where they stand in a rendering."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from tokendex.frontends.schema import STYLES, delimiters_of
from tokendex.structures.chat.description import Style
from tokendex.structures.chat.learn.markers import markers_in, shared_start
from tokendex.structures.chat.learn.template import KEYS, VALUE, Misfit
from tokendex.structures.chat.parse.arguments import read_arguments
from tokendex.structures.chat.parse.stream import Malformed, Stream

ARGUMENTS = "\ue003"
_ARGUMENTS = {KEYS[0]: VALUE}
# A value of each type, and a regex of the ways to write it.
_VALUES = {
    "number": (7319, "7319"),
    "boolean": (True, "true|True"),
    "null": (None, "null|None"),
    "array": ([7319], r"\[\s*7319\s*\]"),
    "object": ({"a": 7319}, r"\{[^{}]*7319\s*\}"),
}


def likely_styles(render: Callable[[dict[str, Any]], str]) -> Iterator[Style]:
    """Those that have a name, and then what the renderings of a call with these arguments suggest."""
    yield from STYLES
    key, other = KEYS
    both = render({key: VALUE, other: VALUE})
    if quoted := re.search(rf"\{{\s*{key}:\s*(\S+?){VALUE}\1", both):
        yield {"quote": quoted[1]}
    if found := re.search(f"(?s){key}(.+?){VALUE}(.+?){other}.+?{VALUE}(.+)", both):
        yield from _tags(render, *found.groups())


def _tags(render: Callable[[dict[str, Any]], str], opening: str, between: str, after: str) -> Iterator[Style]:
    key, other = KEYS
    repeats_key = key in between
    closing = between.partition(key)[0] if repeats_key else shared_start(between, after)
    if markers := markers_in(closing):
        closing = closing[: closing.rindex(markers[-1]) + len(markers[-1])]
    before_key = between[len(closing) :].removeprefix(f"{key}>").removeprefix("\n")
    is_padded = opening.endswith("\n") and closing.startswith("\n")
    closing = closing.removeprefix("\n" * is_padded)
    openings, end = {"string": opening}, re.escape("\n" * is_padded + closing)
    for name, (value, pattern) in _VALUES.items():
        found = re.search(f"(?s){key}(.+?)(?:{pattern}){end}", render({key: value, other: VALUE}))
        openings[name] = found[1] if found and other not in found[1] else openings.get("number", opening)
    style = {
        "before_key": before_key,
        "openings": {name: text.removesuffix("\n" * is_padded) for name, text in openings.items()},
        "closing": closing,
        "is_padded": is_padded,
        "has_python_words": "True" in render({key: True}),
        "repeats_key": repeats_key,
    }
    # Some templates protect a string that holds markup, as XML does with CDATA.
    text = f"{VALUE}<&\n{VALUE}"
    wrapped = re.search(f"{key}{re.escape(opening)}(.+){text}(.+?){end}", render({key: text}))
    yield style | {"wrapper": list(wrapped.groups())} if wrapped else style


def with_arguments_masked(rendering: str, style: Style) -> str:
    """With one character in place of each marked call's arguments."""
    marks = delimiters_of(style)
    opening = marks.get("before_key", "(" if style == "python" else "{")
    while (key := rendering.find(KEYS[0])) >= 0:
        start = rendering.rfind(opening, 0, key)
        stream = Stream()
        stream.add(rendering[start:])
        stream.is_over = True
        arguments = None
        with suppress(Malformed):
            try:
                next(read_arguments(stream, style, True))
            except StopIteration as read:
                arguments = read.value
        if start < 0 or arguments != _ARGUMENTS:
            raise Misfit("")
        rest = rendering[start + sum(map(len, stream.taken)) :]
        has_gap = "before_key" in marks and not marks["before_item"]  # The style has that line feed itself.
        rendering = rendering[:start] + ARGUMENTS + rest.removeprefix("\n" * has_gap)
    return rendering
