"""Comparing renderings. What looks like a special token or a tag is a marker, and is never cut in two."""

import re
from collections.abc import Iterable

from tokendex.structures.chat.description import NUMBER

_MARKER = re.compile(r"<[^<>\s\ue000-\ue00f]{1,60}>|</[^<>\n\ue000-\ue00f]{1,60}>|\[/?[A-Z_]{2,40}\]")
_ATOM = re.compile(f"(?s){_MARKER.pattern}|.")

markers_in = _MARKER.findall


def marker_of(text: str) -> str:
    """Free text that lacks this lacks the whole."""
    return str(next(iter(markers_in(text)), text.strip()))


def through_first_marker(text: str) -> str:
    return text[: found.end()] if (found := _MARKER.search(text)) else text


def _shared(rows: Iterable[list[str]], numbered: bool) -> list[str]:
    shared = []
    for atoms in zip(*rows, strict=False):
        if len(set(atoms)) == 1:
            shared.append(atoms[0])
        elif numbered and all(map(str.isdecimal, atoms)):
            shared.append(NUMBER)
        else:
            break
    return shared


def shared_start(*texts: str, numbered: bool = False) -> str:
    """With `numbered`, a digit that differs is a call's number."""
    return "".join(_shared(map(_ATOM.findall, texts), numbered))


def shared_end(*texts: str, numbered: bool = False) -> str:
    return "".join(reversed(_shared((_ATOM.findall(text)[::-1] for text in texts), numbered)))


def without_end(text: str, end: str) -> str:
    """Less as many characters as `end` has, in which a number may stand for a digit."""
    return text[: len(text) - len(end)]


def leading_space(text: str) -> str:
    return without_end(text, text.lstrip())


def trailing_space(text: str) -> str:
    return text[len(text.rstrip()) :]
