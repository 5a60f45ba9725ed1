"""A note on a likely mistake is also a warning, since a schema's author may never read the notes."""

from __future__ import annotations

import sys
import warnings

from tokendex.errors import LIKELY_MISTAKE
from tokendex.index.index import Index
from tokendex.index.source import Source

_MOST_REMEMBERED = 10_000
_warned: dict[int, object] = {}


def likely_mistakes(index: Index) -> list[str]:
    return [note for note in index.notes if note.startswith(LIKELY_MISTAKE)]


def warn_of_mistakes(source: Source, index: Index) -> None:
    """Once in a process for each source, at the line that called tokendex."""
    if not (mistakes := likely_mistakes(index)):
        return
    if len(_warned) >= _MOST_REMEMBERED:
        _warned.clear()
    mine = object()
    if _warned.setdefault(hash(source), mine) is not mine:
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tokendex."):
        frame, level = frame.f_back, level + 1
    for mistake in mistakes:
        warnings.warn(mistake, stacklevel=level)
