"""What our other packages need of an `Index`. As members, these would be promises to its users."""

from __future__ import annotations

from tokendex import _core
from tokendex._core import Matcher
from tokendex.index import format as stored
from tokendex.index.index import Index
from tokendex.tokenizers import Vocabulary


def matcher_at(index: Index, state: int, budget: int | None) -> Matcher | None:
    """A generation that begins in the state, or None if no match fits the budget."""
    return _core.begin(index, index._core, state, budget)


def state_after(index: Index, data: bytes) -> int | None:
    """The state after a text that begins so, or None if the tokens can finish no match from there."""
    return index._core.after_bytes(data)


def first_bytes(index: Index) -> list[int]:
    """The bytes that a match may begin with."""
    runs = index._core.byte_runs(index.initial_state)
    return [byte for first, stop, _ in runs for byte in range(first, stop)]


def least_tokens(index: Index, state: int, *, search: bool = False) -> int:
    """The smallest budget for the state's closing text and the EOS. A search may find a match with fewer."""
    return index._core.least_tokens(state, search)


def most_bytes(index: Index) -> int:
    """An upper bound on the memory that it holds, apart from the integer states handed out."""
    return index._core.most_bytes + len(index._version1 or b"")


def work_ahead(index: Index, work: int) -> bytes:
    """The pieces of masks that generations are likely to need. Work is counted in nodes of the trie."""
    return index._core.work_ahead(work)


def index_with_pieces(data: memoryview, pieces: memoryview, vocabulary: Vocabulary) -> Index:
    """Load `to_bytes()` and what `work_ahead` gave, where a checksum around both shows them unchanged."""
    return Index(stored.read(data, vocabulary, pieces), vocabulary)
