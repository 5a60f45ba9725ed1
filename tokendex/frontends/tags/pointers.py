"""A schema's messages, as those of the structure that holds it."""

from __future__ import annotations

import re

_ROOT = re.compile(r"(?<=\b[Aa]t )#")


def within(pointer: str, message: str) -> str:
    """The message with its JSON pointers going on from this one, or else with this one named."""
    moved, count = _ROOT.subn(lambda _: pointer, message)
    return moved if count else f"At {pointer}: {message}"
