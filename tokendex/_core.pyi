"""The engine's inner loops."""

from collections.abc import Iterable, Sequence
from typing import Any

class SharedMaskCache:
    """A vocabulary's trie, and the partial masks that its indexes share."""

    def __init__(self, data: object, offsets: object) -> None: ...
    def with_special(self, special: object) -> SharedMaskCache:
        """The same trie and partial masks, where these tokens are never text."""

    @property
    def learnt(self) -> int:
        """How many partial masks were worked out here rather than loaded."""

    def store(self) -> bytes: ...
    def load(self, data: object) -> None: ...

class Program:
    """A part that is compiled by itself, for `Builder.link`."""

    @staticmethod
    def load(mask_cache: SharedMaskCache, data: object) -> Program: ...
    def store(self) -> bytes: ...
    @property
    def bytes_held(self) -> int: ...

class Index:
    @staticmethod
    def load(
        mask_cache: SharedMaskCache,
        eos: Sequence[int],
        program: object,
        stored_masks: object,
        memo_bytes: int | None = None,
    ) -> Index: ...
    @staticmethod
    def load_version1(
        mask_cache: SharedMaskCache,
        eos: Sequence[int],
        byte_classes: object,
        class_count: int,
        slots: object,
        shapes: object,
        first_edges: object,
        targets: object,
        mask_ids: object,
    ) -> Index: ...
    def store(self) -> bytes: ...
    def dump(self) -> str: ...
    def work_ahead(self, work: int) -> bytes:
        """The partial masks that `load` takes."""

    def limited(self, max_step_work: int) -> Index:
        """The same index, with the same memos, whose steps have this limit."""

    @property
    def max_step_work(self) -> int: ...
    @property
    def node_count(self) -> int: ...
    @property
    def most_bytes(self) -> int: ...
    @property
    def learnt_bytes(self) -> int: ...
    def fill(self, state: object | None, out: object | None) -> None: ...
    def next_state(self, state: object | None, token_id: object | None) -> int | None: ...
    def is_accepting(self, state: object | None) -> bool: ...
    def forced_bytes(self, state: object | None) -> bytes: ...
    def after_bytes(self, data: bytes) -> int | None:
        """The state after a text that begins so, if tokens can finish it."""

    def least_tokens(self, state: object, search: bool = False) -> int:
        """
        The least budget, EOS included, for the shortest completion or, by a search, for any match.
        """

    def byte_runs(self, state: object) -> list[tuple[int, int, int]]:
        """Each run of bytes as (first, last + 1, the state after its first)."""

class Annotations:
    def __init__(self, holds: dict[str, int]) -> None: ...
    def drop(self, text: str) -> tuple[str, list[str]] | None:
        """
        The compact text and its numerals that are no integers, or None if the JSON is unusual.
        """

class Builder:
    def __init__(self, max_work: int, max_states: int) -> None: ...
    def spend(self, arg: int, /) -> None: ...
    @property
    def work_done(self) -> int: ...
    def escape_only_where_needed(self) -> None:
        """
        In all of this compile's JSON strings, a character has an escape only if JSON requires one.
        """

    def finish(self, root: int, mask_cache: SharedMaskCache, eos: Sequence[int]) -> Index | None:
        """The index, or None if the vocabulary can spell no match."""

    def part(self, root: int, mask_cache: SharedMaskCache) -> Program | None:
        """The same as a program for `link`. It must hold no EOS."""

    def chars(self, bounds: Sequence[int]) -> int: ...
    def symbol(self, code: int) -> int: ...
    def literal(self, text: str, quoted: bool = False, tail: int = 1) -> int:
        """
        The text or, if quoted, the text as it stands in a JSON string; and then the tail.
        """

    def sequence(self, parts: Iterable[int]) -> int: ...
    def concat(self, arg0: int, arg1: int, /) -> int: ...
    def choice(self, options: Iterable[int]) -> int: ...
    def with_word(self, arg0: int, arg1: int, /) -> int:
        """
        Their choice, in which the word shares its first symbols with those that begin alike.
        """

    def optional(self, arg: int, /) -> int: ...
    def repeat(self, body: int, least: int, most: int | None) -> int: ...
    def intersection(self, arg: Iterable[int], /) -> int: ...
    def complement(self, arg: int, /) -> int: ...
    def difference(self, arg0: int, arg1: int, /) -> int: ...
    def copy(self, source: Builder, expr: int) -> int:
        """An expression of another builder. It holds no rule."""

    def machine(self, edges: Sequence[Sequence[tuple[Sequence[int], int]]], accepting: Iterable[int]) -> int:
        """
        An automaton, from each state's edges as (bounds, target). It starts in state 0.
        """

    def ahead(self, arg: int, /) -> int:
        """No symbol, where all the text that follows matches."""

    def behind(self, chars: int, negated: bool = False) -> int: ...
    def start(self) -> int: ...
    def end(self) -> int: ...
    def scope(self, arg: int, /) -> int:
        """The body as a whole text: its assertions see nothing outside it."""

    def rule(self, arg: int, /) -> int:
        """The same texts, emitted once and called from each place."""

    def block(self, arg: int, /) -> int:
        """
        A rule none of whose texts begins another, such as a JSON string after its opening quote.
        """

    def declare(self, prefix_free: bool) -> int:
        """
        A call of a rule that `define` gives later, so that it may call itself.
        """

    def define(self, arg0: int, arg1: int, /) -> None: ...
    def unordered(
        self,
        members: Sequence[tuple[int | None, int, int]],
        separator: int,
        arcs: Sequence[tuple[int, int, int, bool]],
        endings: Sequence[tuple[int, int | None, int, int | None]],
        precedences: Sequence[tuple[int, int]],
    ) -> int:
        """
        One member or more in any order, each (key or None if it may repeat, a word, the rest).

        A decision diagram says which stand together. Its arcs are (from, to, member, whether
        its key is absent), and its endings (state, the member that repeats, least, most).
        A precedence is (a key that always comes, a member that comes only after it).
        """

    def guard(self, punctuation: str, count: int, sample: int, floor: int = 0) -> int:
        """
        An opening bracket after which items must differ, or what cannot follow a repeated one.

        With a count, an item is due beside it: any of so many that the sample, a guarded array
        or object, can hold. It then also needs all that the floor, another such guard, needs.
        """

    def special(self, token: int) -> int: ...
    def tokens(self, first: int, last: int) -> int:
        """
        One text token whose id is in the range. Other tokens that spell its text do not match.
        """

    def link(self, part: Program) -> int:
        """The texts of a part that was compiled for the same vocabulary."""

    def one_symbol(self, arg: int, /) -> int | None:
        """The expression as one set of symbols, if each of its options is one."""

    def is_assertion(self, arg: int, /) -> bool: ...
    def longest(self, arg: int, /) -> int | None:
        """No text of it has more symbols."""

    def matches(self, expr: int, text: str, quoted: bool = False) -> bool: ...
    def is_empty(self, expr: int) -> bool:
        """A declared rule counts as having texts."""

    def can_afford(self, expr: int, work: int, unroll: bool = False) -> bool:
        """Whether `is_empty` takes at most this much more work."""

    def can_finish(self, expr: int) -> bool:
        """Whether it has a text, by the rules as they are defined."""

class Matcher:
    """One generation on an index. Get one from `Index.matcher`."""

    def fill_bitmask(self, out: object | None) -> None:
        """
        Set bit `t & 31` of `out[t >> 5]` for each allowed token `t`, and clear every other bit.
        """

    def fill_bitmasks(self, draft: Iterable[object], out: object | None) -> int:
        """
        Fill a row of `out` before each token of the draft, and one after the last. Nothing changes.

        It gives how many tokens are allowed. The rows after a forbidden one allow every token.
        """

    def advance(self, token_id: object | None) -> bool:
        """Take the token. False, and nothing changes, if it is not allowed."""

    def validate(self, token_ids: Iterable[object]) -> int:
        """How many of the tokens are allowed in turn. Nothing changes."""

    def rollback(self, count: object | None) -> None:
        """Undo so many tokens, an EOS included."""

    def copy(self) -> Matcher:
        """A matcher at the same place, which goes on by itself."""

    def is_accepting(self) -> bool:
        """Whether the text may end here."""

    def is_finished(self) -> bool:
        """Whether an EOS was taken."""

    def forced_bytes(self) -> bytes:
        """What every completion starts with. It can stop inside a character."""

    def was_cut(self) -> bool:
        """
        Whether, on the way here, the budget forbade a token that the index allows.
        """

    def __copy__(self) -> Matcher: ...
    def __deepcopy__(self, memo: object | None) -> Matcher: ...
    def __reduce__(self) -> tuple[Any, Any]: ...
    def __repr__(self) -> str: ...

def begin(owner: object, index: Index, state: int, budget: int | None) -> Matcher | None:
    """A matcher in the state, or None if no match fits the budget."""

def fill_without_budget(matcher: Matcher, out: object) -> None:
    """The bitmask that the matcher would give if it had no budget."""

def fill_bitmasks(matchers: Iterable[Matcher | None], out: object) -> None:
    """
    Fill a row of `out` for each matcher. The row of a None allows every token.
    """

def draft(
    tokens: SharedMaskCache, rows: Sequence[tuple[object, object, object]], least_chance: float
) -> list[tuple[list[int], list[float]]]:
    """
    For each row of a matcher or None, a context and the most tokens: a draft, and its chances.
    """

def draft_choices(
    tokens: SharedMaskCache, matcher: object | None, context: object, next: Sequence[int], count: int
) -> bytes:
    """
    The choices on the way through so many next tokens, to fit the weights on. See draft/draft.hpp.
    """

DRAFT_FEATURES: int = 35

DRAFT_WEIGHT_ROWS: int = 310

def mask_scores(scores: object, out: object, masks: tuple[bytes | None, ...], special_scores: object) -> None:
    """
    Write contiguous scores to `out`, which may be themselves, with each row's mask applied.

    None frees a row. The special scores are minus infinity, the lowest finite score, and the
    one that a row's allowed columns get if they are all at those two.
    """
