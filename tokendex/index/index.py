"""The index: which tokens each state allows, and where each of them leads."""

from __future__ import annotations

from typing import Any, Final, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from tokendex import _core
from tokendex._core import Matcher
from tokendex.errors import UsageError, whole_number
from tokendex.frontends.expression import STEP_WORK, Limits, checked_limits
from tokendex.index import format as stored
from tokendex.tokenizers import TokenizerLike, Vocabulary, token_text

FINISHED, INITIAL = 1, 2
ENDLESS = 2**62  # As good as any greater budget.
_MOST_STEP_WORK = 2**50  # Decades.


class Index:
    """A pattern compiled against a vocabulary. Thread-safe and picklable, and its answers never change.

    Get one from `get_index`, `compile_index` or their JSON twins. Follow a generation with a `matcher`, or
    with states, which are opaque integers.
    """

    __slots__ = ("__weakref__", "_core", "_notes", "_version1", "_vocabulary")

    initial_state: Final[int] = INITIAL  # The state before any token.

    def __init__(
        self, compiled: stored.Compiled, vocabulary: Vocabulary, max_step_work: int = STEP_WORK
    ) -> None:
        core, self._notes, self._version1 = compiled
        self._core = core.limited(max_step_work)
        self._vocabulary = vocabulary

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def notes(self) -> list[str]:
        """How the schema was narrowed, and what of it is not enforced. Empty for a regex."""
        return list(self._notes)

    def matcher(self, max_new_tokens: int | None = None) -> Matcher:
        """Begin a generation. With a budget, the match and its EOS always fit in so many tokens."""
        max_new_tokens = checked_budget(max_new_tokens)
        matcher = _core.begin(self, self._core, INITIAL, max_new_tokens)
        if matcher is None:
            least = self._core.least_tokens(INITIAL, search=True)
            raise too_few_tokens(max_new_tokens, least)
        return matcher

    def is_accepting(self, state: int) -> bool:
        """Whether the text may end here."""
        return self._core.is_accepting(state)

    def allowed_tokens(self, state: int) -> NDArray[np.intp]:
        """The ids of the tokens that may come next, sorted."""
        words = np.empty(token_text(self._vocabulary).mask_words, np.int32)
        self._core.fill(state, words)
        return tokens_in(words)

    def fill_bitmask(self, state: int, out: NDArray[np.int32]) -> None:
        """Set bit `t & 31` of `out[t >> 5]` for each allowed token `t`, and clear every other bit."""
        self._core.fill(state, out)

    def next_state(self, state: int, token_id: SupportsIndex) -> int | None:
        """The state after the token, or None if the token is not allowed."""
        return self._core.next_state(state, token_id)

    def forced_bytes(self, state: int) -> bytes:
        """What every completion from the state starts with. It can stop inside a character."""
        return self._core.forced_bytes(state)

    def to_bytes(self) -> bytes:
        """The index without its vocabulary. The same inputs give the same bytes in every process."""
        return self._version1 or stored.write(self._core, self._notes, self._vocabulary)

    @classmethod
    def from_bytes(
        cls, data: bytes | bytearray | memoryview, vocabulary: TokenizerLike, limits: Limits | None = None
    ) -> Index:
        """Load what `to_bytes` gave. Damaged data, or another vocabulary, raises a `TokendexError`."""
        if not isinstance(vocabulary, Vocabulary):
            vocabulary = Vocabulary.from_tokenizer(vocabulary)
        return under_limits(cls(stored.read(stored.checked(data), vocabulary), vocabulary), limits)

    def __reduce__(self) -> tuple[Any, ...]:
        work = self._core.max_step_work
        limits = () if work == STEP_WORK else (Limits(max_step_work=work),)
        return Index.from_bytes, (self.to_bytes(), self._vocabulary, *limits)

    def __copy__(self) -> Index:
        return self

    def __deepcopy__(self, memo: object) -> Index:
        return self

    def __repr__(self) -> str:
        return f"<Index: {state_count(self):,} states over {len(self._vocabulary):,} tokens>"

    def _replay(self, state: int, budget: int | None, tokens: list[int]) -> Matcher:
        """What a pickled matcher is made from."""
        matcher = _core.begin(self, self._core, state, budget)
        if matcher is None or not all(map(matcher.advance, tokens)):
            raise UsageError("The pickled matcher does not belong to its index. Begin the generation again.")
        return matcher


def under_limits(index: Index, limits: Limits | None) -> Index:
    """The index, or a twin with another limit on a step. Twins share their states and all that they learn."""
    work = min(checked_limits(limits).max_step_work, _MOST_STEP_WORK)
    if work == index._core.max_step_work:
        return index
    return Index(stored.Compiled(index._core, index._notes, index._version1), index._vocabulary, work)


def state_count(index: Index) -> int:
    """Those that the compile worked out. A counter or a stack adds none."""
    return index._core.node_count - (INITIAL if index._version1 else 0)


def checked_budget(max_new_tokens: int | None) -> int | None:
    if max_new_tokens is None:
        return None
    return min(whole_number("max_new_tokens", max_new_tokens, least=1), ENDLESS)


def too_few_tokens(budget: int | None, least: float, first: str = "") -> UsageError:
    return UsageError(
        f"max_new_tokens={budget} is too few: {first}the shortest match and its EOS take {least:.0f} tokens. "
        f"Pass max_new_tokens={least:.0f} or more."
    )


def tokens_in(words: NDArray[np.int32]) -> NDArray[np.intp]:
    return np.unpackbits(words.view(np.uint8), bitorder="little").view(np.bool_).nonzero()[0]
