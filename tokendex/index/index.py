"""The index: which tokens each state allows, where each of them leads, and its stored form."""

from __future__ import annotations

import json
import struct
from typing import Any, Final, SupportsIndex

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from tokendex import _core
from tokendex._core import Matcher
from tokendex.errors import LIKELY_MISTAKE, FormatError, UsageError, whole_number
from tokendex.frontends.expression import STEP_WORK, Limits, checked_limits
from tokendex.tokenizers import TokenizerLike, Vocabulary, token_table

INITIAL = 2
ENDLESS = 2**62  # As good as any greater budget.
_MOST_STEP_WORK = 2**50  # Decades.

# docs/file-format.md describes the stored form. The core reads a program of version 2 as it is.
_MAGIC, _VERSION = b"TDXI", 3
# Magic, version, the checksum of all that follows it, the vocabulary's fingerprint, and the program's size.
_HEADER = struct.Struct("<4sI16s32sI")
_CHECKED_FROM, _SIZE_AT = 24, 56
_REMEDY = "Compile the index again"


class Index:
    """A pattern compiled against a vocabulary. Thread-safe and picklable, and its answers never change.

    Get one from `get_index`, `compile_index` or their JSON twins. Follow a generation with a `matcher`, or
    with states, which are opaque integers.
    """

    __slots__ = ("__weakref__", "_core", "_notes", "_version1", "_vocabulary")

    initial_state: Final[int] = INITIAL  # The state before any token.

    def __init__(
        self,
        core: _core.Index,
        vocabulary: Vocabulary,
        notes: tuple[str, ...] = (),
        version1: bytes | None = None,  # What it was converted from.
        max_step_work: int = STEP_WORK,
    ) -> None:
        self._core, self._vocabulary = core.limited(max_step_work), vocabulary
        self._notes, self._version1 = notes, version1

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
        matcher = matcher_at(self, INITIAL, max_new_tokens)
        if matcher is None:
            least = self._core.least_tokens(INITIAL, search=True)
            raise too_few_tokens(max_new_tokens, least)
        return matcher

    def is_accepting(self, state: int) -> bool:
        """Whether the text may end here."""
        return self._core.is_accepting(state)

    def allowed_tokens(self, state: int) -> NDArray[np.intp]:
        """The ids of the tokens that may come next, sorted."""
        words = np.empty(token_table(self._vocabulary).mask_words, np.int32)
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
        if self._version1:
            return self._version1
        program, notes = self._core.store(), json.dumps(self._notes).encode() if self._notes else b""
        header = _HEADER.pack(
            _MAGIC, _VERSION, b"", bytes.fromhex(self._vocabulary.fingerprint), len(program)
        )
        checked = b"".join([header[_CHECKED_FROM:], program, notes])
        return header[:8] + _checksum(_VERSION, checked) + checked

    @classmethod
    def from_bytes(
        cls, data: bytes | bytearray | memoryview, vocabulary: TokenizerLike, limits: Limits | None = None
    ) -> Index:
        """Load what `to_bytes` gave. Damaged data, or another vocabulary, raises a `TokendexError`."""
        if not isinstance(vocabulary, Vocabulary):
            vocabulary = Vocabulary.from_tokenizer(vocabulary)
        view = memoryview(bytes(data) if isinstance(data, bytes | bytearray | memoryview) else b"")
        version, checksum, *_ = _read_header(view)
        if _checksum(version, view[_CHECKED_FROM:]) != checksum:
            raise FormatError("The stored index is damaged: its checksum differs", remedy=_REMEDY)
        return under_limits(load_index(view, vocabulary), limits)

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
        matcher = matcher_at(self, state, budget)
        if matcher is None or not all(map(matcher.advance, tokens)):
            raise UsageError(
                "The pickled matcher does not belong to its index", remedy="Begin the generation again"
            )
        return matcher


def engine_of(index: Index) -> _core.Index:
    """The core's own index. Our other packages ask it what users need not: `_core.pyi` lists that."""
    return index._core


def matcher_at(index: Index, state: int, budget: int | None) -> Matcher | None:
    """A generation that begins in the state, or None if no match fits the budget."""
    return _core.begin(index, index._core, state, budget)


def under_limits(index: Index, limits: Limits | None) -> Index:
    """The index, or a twin with another limit on a step. Twins share their states and all that they learn."""
    work = min(checked_limits(limits).max_step_work, _MOST_STEP_WORK)
    if work == index._core.max_step_work:
        return index
    return Index(index._core, index._vocabulary, index._notes, index._version1, work)


def state_count(index: Index) -> int:
    """Those that the compile worked out. A counter or a stack adds none."""
    return index._core.node_count - (INITIAL if index._version1 else 0)


def most_bytes(index: Index) -> int:
    """An upper bound on the memory that it holds, apart from the integer states handed out."""
    return index._core.most_bytes + len(index._version1 or b"")


def likely_mistakes(index: Index) -> list[str]:
    return [note for note in index._notes if note.startswith(LIKELY_MISTAKE)]


def checked_budget(max_new_tokens: int | None) -> int | None:
    if max_new_tokens is None:
        return None
    return min(whole_number("max_new_tokens", max_new_tokens, least=1), ENDLESS)


def too_few_tokens(budget: int | None, least: float, first: str = "") -> UsageError:
    return UsageError(
        f"max_new_tokens={budget} is too few: {first}the shortest match and its EOS take {least:.0f} tokens",
        place="max_new_tokens",
        remedy=f"Pass max_new_tokens={least:.0f} or more",
    )


def tokens_in(words: NDArray[np.int32]) -> NDArray[np.intp]:
    return np.unpackbits(words.view(np.uint8), bitorder="little").view(np.bool_).nonzero()[0]


def load_index(data: memoryview, vocabulary: Vocabulary, partial_masks: bytes | memoryview = b"") -> Index:
    """Load `to_bytes()`, and what `work_ahead` gave. It checks all but the checksum, and copies the data."""
    version, _, fingerprint, size = _read_header(data)
    if fingerprint.hex() != vocabulary.fingerprint:
        raise FormatError(
            f"The index is for another vocabulary ({fingerprint.hex():.12}..., not "
            f"{vocabulary.fingerprint:.12}...)",
            remedy="Pass the tokenizer and the EOS ids that it was compiled with",
        )
    try:
        if version == 1:
            from tokendex.migrations.indexes import read_version1

            core, text = read_version1(data, _SIZE_AT, vocabulary)
        else:
            program, text = data[_HEADER.size : _HEADER.size + size], data[_HEADER.size + size :]
            mask_cache = token_table(vocabulary).mask_cache
            core = _core.Index.load(mask_cache, vocabulary.eos_token_ids, program, partial_masks)
        notes = tuple(json.loads(bytes(text))) if text else ()
        if not all(isinstance(note, str) for note in notes):
            raise TypeError
    except (FormatError, ValueError, TypeError, RecursionError, struct.error):
        raise FormatError(
            "The stored index is malformed: a number in it is out of bounds", remedy=_REMEDY
        ) from None
    return Index(core, vocabulary, notes, bytes(data) if version == 1 else None)


def _read_header(data: memoryview) -> tuple[int, bytes, bytes, int]:
    if len(data) < _HEADER.size or data[:4] != _MAGIC:
        raise FormatError("This is not a whole stored index", remedy="Pass what Index.to_bytes gave")
    _, version, checksum, fingerprint, size = _HEADER.unpack_from(data)
    if not 1 <= version <= _VERSION:
        raise FormatError(
            f"The index has format {version}, and this tokendex reads {_VERSION}", remedy="Upgrade it"
        )
    return version, checksum, fingerprint, size


def _checksum(version: int, data: bytes | memoryview) -> bytes:
    """The seed tells version 3 from version 2, whose layout begins alike."""
    return xxh3_128_digest(data, seed=0 if version < 3 else version)
