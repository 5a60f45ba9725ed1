"""The errors that tokendex raises. A message is made of a cause, a place and a remedy."""

import copy
import operator
from collections.abc import Iterator, Mapping
from typing import Literal, SupportsIndex, TypedDict, TypeVar, Unpack

LIKELY_MISTAKE = "Likely mistake: "  # How each note begins that is also a warning.
_EXCERPT_LENGTH = 80


class Parts(TypedDict, total=False):
    """A message is "In {outer}: {subject} at {place} {cause}. {detail}. {remedy}.", less what is absent."""

    outer: str  # What holds the place, as a list of tools holds a schema.
    subject: str  # With none, the cause is a whole sentence.
    place: str
    detail: str
    remedy: str
    client_remedy: str  # For a server's client, where the remedy names what only a program can pass.
    lacks: Literal["call_id", "variables"]  # For a caller that takes these another way than the remedy says.


class TokendexError(Exception):
    """The base of every error that tokendex raises for bad input."""

    def __init__(self, *args: object, **parts: Unpack[Parts]) -> None:
        super().__init__(*args)
        self._cause, self._parts = str(self).removesuffix("."), parts
        if parts:
            self.args = (self._message(self.remedy),)

    @property
    def cause(self) -> str:
        """What is wrong."""
        statement = _joined(" ", self._parts.get("subject"), self._cause)
        return _joined(". ", statement, self._parts.get("detail"))

    @property
    def place(self) -> str | None:
        """Where that is in the input, if it has a place."""
        return _joined(" in ", self._parts.get("place"), self._parts.get("outer")) or None

    @property
    def remedy(self) -> str | None:
        """What to do about it, unless the cause says so."""
        return self._parts.get("remedy") or None

    def _statement(self, place: str | None) -> str:
        subject = self._parts.get("subject")
        return _joined(" ", subject and _joined(" at ", subject, place), self._cause)

    def _message(self, remedy: str | None) -> str:
        text = _joined(". ", self._statement(self._parts.get("place")), self._parts.get("detail"), remedy)
        outer = self._parts.get("outer")
        return f"{'At' if outer.startswith('#') else 'In'} {outer}: {text}." if outer else f"{text}."


class _TextError(TokendexError):
    """Its place is in a text, and follows the cause."""

    def _statement(self, place: str | None) -> str:
        return _joined(", at ", self._cause, place)


class PatternError(_TextError):
    """A regex is malformed, cannot be enforced, or matches nothing that the vocabulary can spell."""

    def __init__(self, message: str, position: int | None = None, **parts: Unpack[Parts]) -> None:
        super().__init__(message, **parts)
        self.position = position


class SchemaError(TokendexError):
    """A JSON Schema is malformed, cannot be enforced, or is satisfied by nothing."""


class GrammarError(_TextError):
    """A grammar is malformed, cannot be enforced, or has no text. Its line and column count from 1."""

    def __init__(
        self, message: str, line: int | None = None, column: int | None = None, **parts: Unpack[Parts]
    ) -> None:
        super().__init__(message, **parts)
        self.line, self.column = line, column


class TokenizerError(TokendexError):
    """A tokenizer cannot be loaded, or its bytes or its EOS cannot be told."""


class LimitError(TokendexError):
    """A compile or a step needs more than its `Limits` allow."""


class CutError(TokendexError):
    """An answer is not whole, so it has no value."""


class FormatError(TokendexError):
    """Stored data is damaged, foreign, or made for another vocabulary."""


class UsageError(TokendexError, ValueError):
    """A matcher or a plug-in was given arguments that it cannot honour."""


E = TypeVar("E", bound=TokendexError)


def reworded(error: E, **parts: Unpack[Parts]) -> E:
    """A copy with these parts changed. It has no traceback, which would hold all the memory of a compile."""
    changed = copy.copy(error)
    changed._parts = error._parts | parts
    changed.args = (changed._message(changed.remedy),)
    return changed


def within(pointer: str, error: E) -> E:
    """A schema's error, as that of the structure that holds the schema at this pointer."""
    if (place := error._parts.get("place", "")).startswith("#"):
        return reworded(error, place=pointer + place[1:])
    return reworded(error, outer=pointer)


def about(error: LimitError, **parts: Unpack[Parts]) -> LimitError:
    """The core knows only of "the pattern". The first caller that can say what needs too much does so."""
    is_vague = "subject" in error._parts and error.place is None
    return reworded(error, **parts) if is_vague else copy.copy(error)


def parts_of(inner: TokendexError) -> Parts:
    """For an error that the inner one explains, as a regex does that of its grammar."""
    return {
        "detail": inner._message(None)[:-1],
        "remedy": inner.remedy or "",
        "client_remedy": inner._parts.get("client_remedy", ""),
    }


def client_message(error: TokendexError) -> str:
    """The message with a remedy that a server's client can take."""
    remedy = error._parts.get("client_remedy")
    return error._message(remedy) if remedy else str(error)


def lacking(error: TokendexError) -> str | None:
    """The argument that would mend it, where the error says."""
    return error._parts.get("lacks")


def limit_error_of_core(subject: str, cause: str, remedy: str, option: str) -> LimitError:
    """The core calls it. The option says how the limit is raised; it and the subject may be empty."""
    raised = _joined(", or raise the limit: ", remedy, option)
    error = LimitError(cause, remedy=raised, client_remedy=remedy)
    return reworded(error, subject=subject) if subject else error


def _joined(separator: str, *texts: str | None) -> str:
    return separator.join(filter(None, texts))


def excerpt(value: object) -> str:
    """The start of its repr. All of it may be vast, where a dict or a list shares its children."""
    text = ""
    for chunk in _repr_chunks(value):
        if len(text := text + chunk) >= _EXCERPT_LENGTH:
            break
    return text[:_EXCERPT_LENGTH]


def _repr_chunks(value: object) -> Iterator[str]:
    if not isinstance(value, Mapping | list | tuple):
        yield repr(value)
        return
    brackets = "{}" if isinstance(value, Mapping) else "[]" if isinstance(value, list) else "()"
    yield brackets[0]
    for place, item in enumerate(value):
        yield ", " if place else ""
        yield from _repr_chunks(item)
        if isinstance(value, Mapping):
            yield ": "
            yield from _repr_chunks(value[item])
    yield brackets[1]


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or operator.index(value) < least:
        raise UsageError(f"{name} must be a whole number, {least} or more; got {excerpt(value)}.")
    return operator.index(value)
