"""The index: which tokens each state allows, and where each of them leads."""

from __future__ import annotations

from operator import index as index_of
from typing import TYPE_CHECKING, Any, Final, NoReturn, SupportsIndex
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import FINISHED, INITIAL
from tokendex.index import format as stored
from tokendex.index.tables import Tables
from tokendex.tokenizers import TokenizerLike, Vocabulary

if TYPE_CHECKING:
    from tokendex.index.deadlines import Deadlines

_ARRAY, _INT32 = np.ndarray, np.dtype(np.int32)
_MEMO_BYTES = 8 << 20
_MOST_REMEMBERED = 2048  # Recipes, and moves.
_RECIPE_BYTES, _MOVE_BYTES = 2560, 256  # The most that one holds, a whole mask aside.

# A whole mask, or the place and the bits of each of its few bytes. Most masks have few, and whole, each would
# cost fresh pages and crowd the CPU's cache.
_Recipe = bytearray | tuple[tuple[int, int], ...]


class Index:
    """A pattern compiled against a vocabulary. Immutable, thread-safe and picklable.

    Get one from `get_index`, `compile_index` or their JSON twins. A state is an opaque integer.
    """

    __slots__ = (
        "__weakref__",
        "_automaton",
        "_clear",
        "_expanded",
        "_expanded_parents",
        "_fitting",
        "_lazy_deadlines",
        "_mask_ids",
        "_moves",
        "_recipe_of_state",
        "_tables",
        "_text",
        "_vocabulary",
    )

    initial_state: Final[int] = INITIAL  # The state before any token.
    _final_state = FINISHED

    def __init__(self, tables: Tables, vocabulary: Vocabulary) -> None:
        self._tables, self._vocabulary, self._text = tables, vocabulary, vocabulary._text
        self._clear = self._text.clear_mask
        # Most callers reuse one bitmask. This is the latest, its bytes, and a weak reference to it, which
        # keeps NumPy from ever moving those bytes.
        self._fitting: tuple[Any, Any, object] = None, None, None
        self._mask_ids = tables.mask_ids
        self._automaton = tables[:6]  # Its first fields, as a plain tuple, which unpacks sooner.
        self._expanded: dict[int, bytearray] = {}  # By mask id.
        self._expanded_parents: dict[int, bytearray] = {}
        self._recipe_of_state: dict[int, _Recipe] = {}
        self._moves: dict[tuple[int, SupportsIndex], int] = {}
        self._lazy_deadlines: Deadlines | None = None

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def notes(self) -> list[str]:
        """How the schema was narrowed, and what of it is not enforced. Empty for a regex."""
        return list(self._tables.notes)

    def is_accepting(self, state: int) -> bool:
        """Whether the text may end here."""
        return self._mask_id(state) & 1 == 1

    def allowed_tokens(self, state: int) -> NDArray[np.intp]:
        """The ids of the tokens that may come next, sorted."""
        return tokens_in(self._mask_words(self._mask_id(state)))

    def fill_bitmask(self, state: int, out: NDArray[np.int32]) -> None:
        """Set bit `t & 31` of `out[t >> 5]` for each allowed token `t`, and clear every other bit."""
        try:
            recipe: Any = self._recipe_of_state.get(state) or self._recipe(state)
            latest, view, _ = self._fitting
            if out is not latest:
                if type(out) is not _ARRAY or out.dtype is not _INT32 or out.ndim != 1:
                    raise TypeError
                view = out.data.cast("B")
                if len(view) != self._text.mask_bytes:
                    raise TypeError
                if out.base is None:  # To hold a view would keep all that it views alive.
                    self._fitting = out, view, ref(out)
            if type(recipe) is bytearray:
                view[:] = recipe
                return
            self._clear(view, 0)
            for place, bits in recipe:
                view[place] = bits
        except TypeError:  # An odd state or buffer: the slow way copes, or says what is wrong.
            pass
        else:
            return
        _fill_other(out, self._mask_words(self._mask_id(state)))

    def next_state(self, state: int, token_id: SupportsIndex) -> int | None:
        """The state after the token, or None if the token is not allowed."""
        # Outputs of one pattern take the same steps again and again, so the latest ones are remembered.
        try:
            if following := self._moves.get((state, token_id)):
                return following
            token, text = index_of(token_id), self._text
            data = text.data[text.bounds[token] : text.bounds[token + 1]]
            if data and token >= 0 and state > 0 and self._mask_ids[state]:
                if following := self._advance(state, data):
                    if len(self._moves) >= _MOST_REMEMBERED:
                        self._moves.clear()
                    self._moves[index_of(state), token] = following
                return following
        except (IndexError, TypeError):
            if _ARRAY in (type(state), type(token_id)):  # A 0-d array is an integer, but has no hash.
                return self.next_state(index_of(state), index_of(token_id))
        ends = self.is_accepting(state) & (index_of(token_id) in self._vocabulary.eos_token_ids)
        return FINISHED if ends else None

    def forced_bytes(self, state: int) -> bytes:
        """What every completion from the state starts with. It can stop inside a character."""
        from tokendex.index.forced import forced_bytes

        return forced_bytes(self, state)

    def to_bytes(self) -> bytes:
        """The index without its vocabulary. The same inputs give the same bytes in every process."""
        return stored.write(self._tables, self._vocabulary)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview, vocabulary: TokenizerLike) -> Index:
        """Load what `to_bytes` gave. Damaged data, or another vocabulary, raises a `TokendexError`."""
        if not isinstance(vocabulary, Vocabulary):
            vocabulary = Vocabulary.from_tokenizer(vocabulary)
        return cls(stored.read(data, vocabulary), vocabulary)

    @classmethod
    def _from_sealed(cls, data: memoryview, vocabulary: Vocabulary) -> Index:
        """Load what we wrote or checked ourselves, and what a checksum around it shows to be unchanged."""
        return cls(stored.view(data, vocabulary), vocabulary)

    def __reduce__(self) -> tuple[Any, ...]:
        return Index.from_bytes, (self.to_bytes(), self._vocabulary)

    def __copy__(self) -> Index:
        return self

    def __deepcopy__(self, memo: object) -> Index:
        return self

    def __repr__(self) -> str:
        return f"<Index: {self._state_count:,} states over {len(self._vocabulary):,} tokens>"

    def _mask_id(self, state: int) -> int:
        """States with the same id have the same mask."""
        try:
            if state > 0 and (mask_id := self._mask_ids[state]):
                return mask_id
        except (IndexError, TypeError):
            pass
        _reject(state)

    def _mask_words(self, mask_id: int) -> NDArray[np.int32]:
        return np.frombuffer(memoryview(self._whole_mask(mask_id)).toreadonly(), _INT32)

    def _whole_mask(self, mask_id: int) -> bytearray:
        bits = self._expanded.get(mask_id)
        if bits is None:
            bits = self._tables.masks.expand(mask_id >> 1, self._text, self._expanded_parents)
            for eos in self._vocabulary.eos_token_ids if mask_id & 1 else ():
                bits[eos >> 3] |= 1 << (eos & 7)
            if (len(self._expanded) + len(self._expanded_parents)) * len(bits) >= _MEMO_BYTES:
                for memo in self._expanded, self._expanded_parents, self._recipe_of_state:
                    memo.clear()
            self._expanded[mask_id] = bits
        return bits

    def _recipe(self, state: int) -> _Recipe:
        mask_id = self._mask_id(state)
        ends = self._vocabulary.eos_token_ids if mask_id & 1 else ()
        recipe = (
            self._expanded.get(mask_id)
            or self._tables.masks.few_bytes(mask_id >> 1, ends)
            or self._whole_mask(mask_id)
        )
        if len(self._recipe_of_state) >= _MOST_REMEMBERED:
            self._recipe_of_state.clear()
        self._recipe_of_state[index_of(state)] = recipe  # A tensor would hash by its identity.
        return recipe

    def _advance(self, state: int, data: bytes) -> int | None:
        """The state after these bytes, or None if tokens can finish no match from there."""
        byte_class, class_count, slots, shapes, first_edges, targets = self._automaton
        for column in data.translate(byte_class):
            if not (slot := slots[shapes[state] * class_count + column]):
                return None
            state = targets[first_edges[state] + slot - 1]
        return state if self._mask_ids[state] else None

    @property
    def _state_count(self) -> int:
        return len(self._mask_ids) - INITIAL

    @property
    def _deadlines(self) -> Deadlines:
        if self._lazy_deadlines is None:
            from tokendex.index.deadlines import Deadlines

            self._lazy_deadlines = Deadlines(self._tables, self._vocabulary)
        return self._lazy_deadlines

    @property
    def _nbytes(self) -> int:
        """An upper bound on the memory that the index holds."""
        _, _, slots, shapes, _, targets, _, (dense, _, cuts, _, _, flips), _ = self._tables
        size = self._text.mask_bytes
        # A fresh compile's numbers take 8 bytes, or 4 for targets and places.
        held = len(slots) + 24 * len(shapes) + 4 * len(targets) + len(dense) + 5 * len(flips) + 17 * len(cuts)
        held += _RECIPE_BYTES * min(len(shapes), _MOST_REMEMBERED) + _MOVE_BYTES * _MOST_REMEMBERED
        return held + min(3 * len(cuts) * size, _MEMO_BYTES + size)


def tokens_in(words: NDArray[np.int32]) -> NDArray[np.intp]:
    return np.unpackbits(words.view(np.uint8), bitorder="little").view(np.bool_).nonzero()[0]


def _reject(state: object) -> NoReturn:
    raise ValueError(
        f"{state!r} is no state of this index. Start from index.initial_state, and go on only with what "
        "next_state returns; None means that the token was not allowed."
    )


def _fill_other(out: Any, words: NDArray[np.int32]) -> None:
    """Fill a longer array, a torch tensor on the CPU, or anything else that lends its memory."""
    try:
        view = (
            out
            if isinstance(out, _ARRAY)
            else np.asarray(out.numpy() if hasattr(out, "numpy") else memoryview(out))
        )
    except TypeError:
        raise ValueError(f"A {type(out).__name__} cannot be filled here. Pass a NumPy int32 array.") from None
    if view.dtype != _INT32 or view.ndim != 1 or len(view) < len(words):
        raise ValueError(
            f"The bitmask is {view.dtype} of shape {view.shape}. Pass a row of {len(words)} int32 or more."
        )
    if not view.flags.writeable:
        raise ValueError("The bitmask is read-only. Pass a copy of it.")
    view[: len(words)] = words
    view[len(words) :] = 0
