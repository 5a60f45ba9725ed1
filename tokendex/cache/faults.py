"""A fault in the cache never fails a request. It goes to `logging`, once for each cause."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterator

_reported: dict[Hashable, object] = {}


def warn_once(cause: Hashable, message: str) -> None:
    mine = object()
    if _reported.setdefault(cause, mine) is mine:
        logging.getLogger("tokendex.cache").warning("%s", message)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and then each that it was raised in answer to, even `from None`."""
    seen = set()
    while error is not None and id(error) not in seen:
        yield error
        seen.add(id(error))
        error = error.__cause__ or error.__context__


def reason(error: BaseException) -> str:
    """An error in a few words, without the path that an `OSError` repeats."""
    words = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return words.rstrip(".") or type(error).__name__
