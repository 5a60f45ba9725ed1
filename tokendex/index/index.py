"""The index: which tokens each state allows, and where each of them leads."""

from __future__ import annotations

import operator
from array import array
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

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
_MOST_RECIPES = 4096  # Each holds under 1 KiB of its own.
_MOST_LISTED = 4096  # A list is read faster than a memoryview, but takes time to make.

# Words to copy, and then perhaps the places and the values of some to overwrite.
_Recipe = tuple[NDArray[np.int32], NDArray[np.int64] | None, Any]
# For stepping in plain Python: byte -> class, state -> the start of its shape's row, those rows,
# state -> the place before its first target, the targets.
_Stepper = tuple[bytes, Sequence[int], Sequence[int], Sequence[int], Sequence[int]]


class Index:
    """A pattern compiled against a vocabulary. Immutable, thread-safe and picklable.

    Get one from `get_index`, `compile_index` or their JSON twins. A state is an opaque integer.
    """

    __slots__ = (
        "__weakref__",
        "_lazy_deadlines",
        "_mask_ids",
        "_memo",
        "_pieces",
        "_recipes",
        "_shape",
        "_stepper",
        "_tables",
        "_vocabulary",
    )

    _final_state = FINISHED

    def __init__(self, tables: Tables, vocabulary: Vocabulary) -> None:
        self._tables, self._vocabulary = tables, vocabulary
        self._pieces = vocabulary._text.pieces
        self._mask_ids: Sequence[int] = tables.mask_ids.data
        self._shape = vocabulary._text.no_tokens.shape
        self._memo: dict[int, NDArray[np.int32]] = {}
        self._recipes: dict[int, _Recipe] = {}
        self._stepper: _Stepper | None = None
        self._lazy_deadlines: Deadlines | None = None

    @property
    def initial_state(self) -> int:
        """The state before any token."""
        return INITIAL

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def notes(self) -> list[str]:
        """How the schema was narrowed, and what of it is not enforced. Empty for a regex."""
        return list(self._tables.notes)

    def is_accepting(self, state: int) -> bool:
        """Whether the text may end here."""
        return bool(self._mask_id(state) & 1)

    def allowed_tokens(self, state: int) -> NDArray[np.intp]:
        """The ids of the tokens that may come next, sorted."""
        return tokens_in(self._mask_words(self._mask_id(state)))

    def fill_bitmask(self, state: int, out: NDArray[np.int32]) -> None:
        """Set bit `t & 31` of `out[t >> 5]` for each allowed token `t`, and clear every other bit."""
        try:
            recipe = self._recipes.get(self._mask_ids[state]) if state > 0 else None
        except (IndexError, TypeError):
            _reject(state)
        words, places, values = recipe or self._recipe(self._mask_id(state))
        if type(out) is _ARRAY and out.dtype is _INT32 and out.shape == self._shape:
            out[...] = words
        else:
            out = _fill_other(out, words)
        if places is not None:
            out[places] = values

    def next_state(self, state: int, token_id: SupportsIndex) -> int | None:
        """The state after the token, or None if the token is not allowed."""
        try:
            if (data := self._pieces[token_id]) and state > 0 and self._mask_ids[state]:
                classes, rows, slots, firsts, targets = self._stepper or self._make_stepper()
                for byte_class in data.translate(classes):  # As `_advance`, without the cost of a call.
                    if not (slot := slots[rows[state] + byte_class]):
                        return None
                    state = targets[firsts[state] + slot]
                return state if self._mask_ids[state] else None
        except (IndexError, TypeError):
            if isinstance(token_id, np.ndarray):  # A 0-d array is an integer, but has no hash.
                return self.next_state(state, operator.index(token_id))
        ends = self.is_accepting(state) & (operator.index(token_id) in self._vocabulary.eos_token_ids)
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
        words = self._memo.get(mask_id)
        if words is None:
            bits = self._tables.masks.expand(mask_id >> 1, self._vocabulary._text)
            if mask_id & 1:
                for eos in self._vocabulary.eos_token_ids:
                    bits[eos >> 3] |= 1 << (eos & 7)
            words = bits.view(_INT32)
            words.setflags(write=False)
            if len(self._memo) * len(bits) >= _MEMO_BYTES:
                self._memo.clear()
                self._recipes.clear()
            self._memo[mask_id] = words
        return words

    def _recipe(self, mask_id: int) -> _Recipe:
        """Most masks hold a few tokens. Whole, each would cost fresh pages and crowd the CPU's cache."""
        few = self._tables.masks.few_words(mask_id >> 1)
        recipe: _Recipe
        if few is None:
            recipe = self._mask_words(mask_id), None, None
        else:
            for eos in self._vocabulary.eos_token_ids if mask_id & 1 else ():
                few[eos >> 5] = few.get(eos >> 5, 0) | 1 << (eos & 31)
            values = np.frombuffer(array("I", few.values()), _INT32)
            recipe = self._vocabulary._text.no_tokens, np.frombuffer(array("q", few), np.int64), values
        if len(self._recipes) >= _MOST_RECIPES:
            self._recipes.clear()
        self._recipes[mask_id] = recipe
        return recipe

    def _make_stepper(self) -> _Stepper:
        automaton = self._tables.automaton
        degrees = automaton.degrees()
        firsts = degrees.cumsum(dtype=np.int32) - degrees - 1
        rows = np.multiply(automaton.shapes, automaton.slots.shape[1], dtype=np.int32, casting="unsafe")
        arrays = rows, automaton.slots.ravel(), firsts, automaton.targets, self._tables.mask_ids
        row_of, slots, first_of, targets, self._mask_ids = (
            each.tolist() if len(each) <= _MOST_LISTED else each.data for each in arrays
        )
        self._stepper = automaton.byte_class.tobytes(), row_of, slots, first_of, targets
        return self._stepper

    def _advance(self, state: int, data: bytes) -> int | None:
        """The state after these bytes, or None if tokens can finish no match from there."""
        classes, rows, slots, firsts, targets = self._stepper or self._make_stepper()
        for byte_class in data.translate(classes):
            if not (slot := slots[rows[state] + byte_class]):
                return None
            state = targets[firsts[state] + slot]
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
        automaton, masks, size = self._tables.automaton, self._tables.masks, self._vocabulary._text.mask_bytes
        held = 24 * len(self._mask_ids) + 4 * len(automaton.targets) + 2 * automaton.slots.size
        held += 40 * min(4 * len(automaton.targets) + automaton.slots.size, 5 * _MOST_LISTED)
        held += masks.dense.size + 5 * len(masks.flips) + 9 * len(masks.cuts)
        held += 1024 * min(2 * len(masks.cuts), _MOST_RECIPES)
        return 4096 + held + min(2 * len(masks.cuts) * size, _MEMO_BYTES + size)


def tokens_in(words: NDArray[np.int32]) -> NDArray[np.intp]:
    return np.unpackbits(words.view(np.uint8), bitorder="little").view(np.bool_).nonzero()[0]


def _reject(state: object) -> NoReturn:
    raise ValueError(
        f"{state!r} is no state of this index. Start from index.initial_state, and go on only with what "
        "next_state returns; None means that the token was not allowed."
    )


def _fill_other(out: Any, words: NDArray[np.int32]) -> NDArray[np.int32]:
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
    view[: len(words)] = words
    view[len(words) :] = 0
    return view
