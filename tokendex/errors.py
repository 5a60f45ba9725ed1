"""The errors that tokendex raises. Each message names the cause and the remedy."""

import operator
from collections.abc import Iterator, Mapping
from typing import SupportsIndex

LIKELY_MISTAKE = "Likely mistake: "  # How each note begins that is also a warning.
_EXCERPT_LENGTH = 80


class TokendexError(Exception):
    """The base of every error that tokendex raises for bad input."""


class PatternError(TokendexError):
    """A regex is malformed, cannot be enforced, or matches nothing that the vocabulary can spell."""

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position


class SchemaError(TokendexError):
    """A JSON Schema is malformed, cannot be enforced, or is satisfied by nothing."""


class GrammarError(TokendexError):
    """A grammar is malformed, cannot be enforced, or has no text. Its line and column count from 1."""

    def __init__(self, message: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(message)
        self.line, self.column = line, column


class TokenizerError(TokendexError):
    """A tokenizer cannot be loaded, or its bytes or its EOS cannot be told."""


class LimitError(TokendexError):
    """A compile or a step needs more than its `Limits` allow."""


class FormatError(TokendexError):
    """Stored data is damaged, foreign, or made for another vocabulary."""


class UsageError(TokendexError, ValueError):
    """A matcher or a plug-in was given arguments that it cannot honour."""


def excerpt(value: object) -> str:
    """The start of its repr. All of it may be vast, where a dict or a list shares its children."""
    text = ""
    for piece in _repr_pieces(value):
        if len(text := text + piece) >= _EXCERPT_LENGTH:
            break
    return text[:_EXCERPT_LENGTH]


def _repr_pieces(value: object) -> Iterator[str]:
    if not isinstance(value, Mapping | list | tuple):
        yield repr(value)
        return
    brackets = "{}" if isinstance(value, Mapping) else "[]" if isinstance(value, list) else "()"
    yield brackets[0]
    for place, item in enumerate(value):
        yield ", " if place else ""
        yield from _repr_pieces(item)
        if isinstance(value, Mapping):
            yield ": "
            yield from _repr_pieces(value[item])
    yield brackets[1]


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or operator.index(value) < least:
        raise UsageError(f"{name} must be a whole number, {least} or more; got {excerpt(value)}.")
    return operator.index(value)
