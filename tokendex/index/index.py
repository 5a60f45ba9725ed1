"""The index: which tokens each state allows, and where each of them leads."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from operator import index as index_of
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import FINISHED, INITIAL
from tokendex.errors import FormatError
from tokendex.index import format as stored
from tokendex.index.tables import Tables
from tokendex.tokenizers import TokenizerLike, Vocabulary

if TYPE_CHECKING:
    from tokendex.index.deadlines import Deadlines

_ARRAY, _INT32, _INT64 = np.ndarray, np.dtype(np.int32), np.dtype(np.int64)
_MEMO_BYTES = 8 << 20
_MOST_REMEMBERED = 2048  # Recipes, and moves. One of each holds under 512 bytes of its own.

# Words to copy, and then perhaps the places and the values of some to overwrite.
_Recipe = tuple[NDArray[np.int32], NDArray[np.int64] | int | None, Any]
# For stepping in plain Python: byte -> class, state -> the start of its shape's row, those rows,
# state -> the place before its first target, the targets.
_Stepper = tuple[bytes, Sequence[int], Sequence[int], Sequence[int], Sequence[int]]


class Index:
    """A pattern compiled against a vocabulary. Immutable, thread-safe and picklable.

    Get one from `get_index`, `compile_index` or their JSON twins. A state is an opaque integer.
    """

    __slots__ = (
        "__weakref__",
        "_bases",
        "_data",
        "_lazy_deadlines",
        "_mask_ids",
        "_memo",
        "_moves",
        "_no_tokens",
        "_offsets",
        "_recipes",
        "_shape",
        "_stepper",
        "_tables",
        "_vocabulary",
    )

    _final_state = FINISHED

    def __init__(self, tables: Tables, vocabulary: Vocabulary) -> None:
        self._tables, self._vocabulary = tables, vocabulary
        self._data, self._offsets = vocabulary._text.data, vocabulary._text.offsets.data
        self._mask_ids = tables.mask_ids.data
        self._no_tokens = vocabulary._text.no_tokens
        self._shape = self._no_tokens.shape
        self._memo: dict[int, NDArray[np.int32]] = {}
        self._bases: dict[int, NDArray[np.uint8]] = {}
        self._recipes: dict[int | tuple[int], _Recipe] = {}  # By state, and by (mask id,).
        self._moves: dict[tuple[int, SupportsIndex], int] = {}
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
            words, places, values = self._recipes.get(state) or self._recipe(state)
        except TypeError:
            _reject(state)
        if type(out) is _ARRAY and out.dtype is _INT32 and out.shape == self._shape:
            out[...] = words
        else:
            out = _fill_other(out, words)
        if places is not None:
            out[places] = values

    def next_state(self, state: int, token_id: SupportsIndex) -> int | None:
        """The state after the token, or None if the token is not allowed."""
        # Outputs of one pattern take the same steps again and again, so the latest ones are remembered.
        moves, offsets = self._moves, self._offsets
        try:
            if following := moves.get((state, token_id)):
                return following
            token = index_of(token_id)
            data = self._data[offsets[token] : offsets[token + 1]]
            if data and token >= 0 and state > 0 and self._mask_ids[state]:
                if following := self._advance(state, data):
                    if len(moves) >= _MOST_REMEMBERED:
                        moves.clear()
                    moves[state, token] = following
                return following
        except (IndexError, TypeError):
            if isinstance(token_id, _ARRAY):  # A 0-d array is an integer, but has no hash.
                return self.next_state(state, index_of(token_id))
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
            bits = self._tables.masks.expand(mask_id >> 1, self._vocabulary._text, self._bases)
            for eos in self._vocabulary.eos_token_ids if mask_id & 1 else ():
                bits.data[eos >> 3] |= 1 << (eos & 7)
            words = bits.view(_INT32)
            words.setflags(write=False)
            if (len(self._memo) + len(self._bases)) * len(bits) >= _MEMO_BYTES:
                for memo in self._memo, self._bases, self._recipes:
                    memo.clear()
            self._memo[mask_id] = words
        return words

    def _recipe(self, state: int) -> _Recipe:
        """Most masks hold a few tokens. Whole, each would cost fresh pages and crowd the CPU's cache."""
        mask_id, recipes = self._mask_id(state), self._recipes
        if len(recipes) >= _MOST_REMEMBERED:
            recipes.clear()
        if (recipe := recipes.get((mask_id,))) is None:
            recipe = recipes[mask_id,] = self._new_recipe(mask_id)
        recipes[state] = recipe
        return recipe

    def _new_recipe(self, mask_id: int) -> _Recipe:
        if (few := self._tables.masks.few_words(mask_id >> 1)) is None:
            return self._mask_words(mask_id), None, None
        for eos in self._vocabulary.eos_token_ids if mask_id & 1 else ():
            few[eos >> 5] = few.get(eos >> 5, 0) | 1 << (eos & 31)
        if len(few) == 1:
            place, bits = few.popitem()
            return self._no_tokens, place, bits - (bits >> 31 << 32)
        values = np.frombuffer(array("I", few.values()), _INT32)
        return self._no_tokens, np.frombuffer(array("q", few), _INT64), values

    def _make_stepper(self) -> _Stepper:
        automaton = self._tables.automaton
        degrees = automaton.degrees().astype(np.intp)
        firsts = degrees.cumsum()
        if firsts.item(-1) != len(automaton.targets):  # Checked here, where it costs a load nothing.
            raise FormatError("The stored index is malformed. Compile the index again.")
        rows = automaton.shapes.astype(np.intp) * automaton.slots.shape[1]
        classes, slots = automaton.byte_class.tobytes(), automaton.slots.tobytes()
        self._stepper = (
            classes,
            rows.data,
            slots,
            (firsts + ~degrees).data,
            automaton.targets.data,
        )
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
        (automaton, masks, _, _), size = self._tables, self._vocabulary._text.mask_bytes
        held = 32 * len(automaton.shapes) + 4 * len(automaton.targets) + 2 * automaton.slots.size
        held += masks.dense.size + 5 * len(masks.flips) + 9 * len(masks.cuts)
        return held + 512 * _MOST_REMEMBERED + min(3 * len(masks.cuts) * size, _MEMO_BYTES + size)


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
