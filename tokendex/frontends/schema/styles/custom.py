"""A style that a structure gives by its delimiters, in place of a name; and the delimiters of any style."""

from collections.abc import Mapping
from typing import Any

from tokendex.frontends.schema.styles.tags import TAGS, Tags
from tokendex.frontends.schema.styles.unquoted import GEMMAS_QUOTE
from tokendex.frontends.schema.values import TYPE_NAMES

_TYPES = {name: domain for name, domain in TYPE_NAMES.items() if name != "integer"}


def tags_of(style: str | Mapping[str, Any]) -> Tags | None:
    if isinstance(style, str):
        return TAGS.get(style)
    if "quote" in style:
        return None
    return Tags(
        style["before_key"],
        "",
        {domain: style["openings"][name] for name, domain in _TYPES.items()},
        style["closing"],
        "".join(sorted({opening[0] for opening in style["openings"].values()})),
        is_padded=bool(style.get("is_padded")),
        has_python_words=bool(style.get("has_python_words")),
        marker=style["closing"] if style.get("repeats_key") else "",
    )


def delimiters(style: str | Mapping[str, Any]) -> dict[str, Any]:
    given = {"quote": GEMMAS_QUOTE} if style == "gemma" else {} if isinstance(style, str) else dict(style)
    if (tags := tags_of(style)) is None:
        return given
    return given | tags._asdict() | {"openings": {name: tags.openings[each] for name, each in _TYPES.items()}}
