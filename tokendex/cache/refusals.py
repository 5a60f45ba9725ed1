"""The sources that a compile has refused. A refusal can take seconds, and is the same each time."""

from __future__ import annotations

import copy

from tokendex.cache.faults import causes
from tokendex.cache.stores.memory import Memory
from tokendex.errors import TokendexError
from tokendex.frontends.expression import Limits
from tokendex.index import Source
from tokendex.tokenizers import Vocabulary

_SHARE_OF_MEMORY = 16
_OVERHEAD_BYTES = 1024
# These tell of the caller's stack, the machine or what is installed, and not of the source.
_PASSING_CAUSES = RecursionError, MemoryError, ImportError, OSError, Warning


class Refusals:
    """It keeps and raises copies, because an error's traceback holds all the memory of its compile."""

    def __init__(self, max_memory: int) -> None:
        self._memory: Memory[TokendexError] = Memory(max_memory // _SHARE_OF_MEMORY)

    def add(self, source: Source, vocabulary: Vocabulary, limits: Limits | None, error: Exception) -> None:
        """Keep the error if any caller would get it at any time."""
        if isinstance(error, TokendexError) and not any(
            isinstance(each, _PASSING_CAUSES) for each in causes(error)
        ):
            size = len(source.text) + len(source.options) + len(str(error)) + _OVERHEAD_BYTES
            self._memory.put(_key(source, vocabulary, limits), copy.copy(error), size)

    def repeat(self, source: Source, vocabulary: Vocabulary, limits: Limits | None) -> None:
        """Raise the error of an earlier compile under these limits, if there was one."""
        if (error := self._memory.get(_key(source, vocabulary, limits))) is not None:
            raise copy.copy(error)

    def clear(self) -> None:
        self._memory.clear()


def _key(source: Source, vocabulary: Vocabulary, limits: Limits | None) -> tuple[Source, str, str]:
    return source, vocabulary.fingerprint, repr(limits)  # The compile has yet to check that they are limits.
