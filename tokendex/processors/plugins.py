"""The logits processors and the prefix functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np

from tokendex.cache import IndexCache, default_cache, get_source_index
from tokendex.concurrency import cached_property
from tokendex.errors import UsageError, excerpt, whole_number
from tokendex.generation import (
    Constraint,
    Logits,
    Mask,
    Tokens,
    check_logits,
    checked_switch,
    first_allowed,
    masked,
    to_flags,
    token_array,
)
from tokendex.index import Index, regex_source, schema_source
from tokendex.processors.callers import Loop, current_loop, prefix_batch
from tokendex.processors.cuts import Cut, Overrides
from tokendex.processors.rows import History

if TYPE_CHECKING:
    from tokendex.frontends.expression import Limits
    from tokendex.frontends.schema import SchemaOptions
    from tokendex.index import RegexLike, Source
    from tokendex.tokenizers import TokenIds, TokenizerLike

# On an H100, fetching this many token ids takes as long as the launches that hash any number of them there.
_MOST_FETCHED = 1 << 14


class _Plugin:
    """What the plug-ins share: their indexes, and the sequences that they have seen."""

    _takes_lists = False

    def _build(self, given: Any, index_of: Callable[[Any], Index], *arguments: Any) -> None:
        """The arguments are those of a `Constraint`, after its index."""
        if not isinstance(given, list | tuple):
            indexes: list[Index | None] = [index_of(given)]
        elif not self._takes_lists:
            raise UsageError(
                f"{type(self).__name__} cannot tell a batch's prompts apart, so it takes no list",
                remedy="Pass the list to RegexLogitsProcessor, JSONLogitsProcessor or IndexLogitsProcessor",
            )
        elif not given:
            raise UsageError(
                "The list is empty", remedy="Give each prompt a pattern, a schema, an index or None"
            )
        else:
            indexes = [None if item is None else index_of(item) for item in given]

        constraints = {index: Constraint(index, *arguments) for index in dict.fromkeys(indexes) if index}
        self._history = History([None if index is None else constraints[index] for index in indexes])
        vocabulary, *others = {index.vocabulary for index in constraints} or [None]
        if others:
            raise UsageError(
                "The list's indexes have different vocabularies",
                remedy="Get them all with one tokenizer and the same eos_token_ids",
            )
        self._size, self._eos = (
            (0, 0) if vocabulary is None else (len(vocabulary), vocabulary.eos_token_ids[0])
        )

    @cached_property
    def _overrides(self) -> Overrides:
        return Overrides()

    @cached_property
    def _has_budget(self) -> bool:
        return any(constraint.has_budget for constraint in self._history.constraints if constraint)

    @property
    def notes(self) -> list[str]:
        """The notes of its index, or the distinct ones of a list's indexes."""
        indexes = (constraint.index for constraint in self._history.constraints if constraint)
        return list(dict.fromkeys(note for index in indexes for note in index.notes))

    def cuts(self, sequences: Tokens, prompt_length: int) -> list[Cut]:
        """For each row of a finished generation, whether its thought and its answer were cut short.

        `sequences` is what `generate` returns, or one row of it. Each begins with `prompt_length` tokens.
        """
        rows = np.atleast_2d(token_array(sequences))
        start = whole_number("prompt_length", prompt_length, least=0)
        if rows.ndim != 2 or start > rows.shape[1]:
            raise UsageError(
                f"Token ids of shape {rows.shape} are not rows that begin with a prompt of {start:,} tokens",
                remedy="Pass the whole sequences, each with its prompt and its padding",
            )
        self._check_row_count(len(rows))
        history, cuts = self._history, []
        for number, row in enumerate(rows):
            group = number * len(history.constraints) // len(rows)
            if constraint := history.constraints[group]:
                cuts.append(self._overrides.cut(constraint, row, start, history.keys(group, row)))
            else:
                cuts.append(Cut(False, False))
        return cuts

    def _check_row_count(self, count: int) -> None:
        if count % (prompts := len(self._history.constraints)):
            raise UsageError(
                f"The batch's {count} rows are not a multiple of the list's length, {prompts}",
                remedy="Give each prompt of the batch one entry, and None to leave it free",
            )

    def reset(self) -> None:
        """Forget the sequences seen so far, so that this thread's next call is taken for a prompt.

        transformers and llama.cpp never need it. A generation that another thread is running goes on.
        """
        self._history.reset()


class _RegexPlugin(_Plugin):
    def __init__(
        self,
        pattern: RegexLike | Sequence[RegexLike | None],
        tokenizer: TokenizerLike,
        *,
        eos_token_ids: TokenIds | None = None,
        max_new_tokens: int | None = None,
        start_after: str | None = None,
        max_thinking_tokens: int | None = None,
        blank_lines: bool = False,
        leading_space: bool = False,
        cache: IndexCache | None = None,
        limits: Limits | None = None,
    ) -> None:
        describe = functools.partial(regex_source, leading_space=leading_space)
        index_of = _through_cache(describe, tokenizer, eos_token_ids, cache, limits)
        self._build(pattern, index_of, max_new_tokens, start_after, max_thinking_tokens, blank_lines)


class _JSONPlugin(_Plugin):
    def __init__(
        self,
        schema: Any,
        tokenizer: TokenizerLike,
        *,
        eos_token_ids: TokenIds | None = None,
        max_new_tokens: int | None = None,
        start_after: str | None = None,
        max_thinking_tokens: int | None = None,
        blank_lines: bool = True,
        leading_space: bool = True,
        cache: IndexCache | None = None,
        limits: Limits | None = None,
        **options: Unpack[SchemaOptions],
    ) -> None:
        describe = functools.partial(schema_source, **options)
        index_of = _through_cache(describe, tokenizer, eos_token_ids, cache, limits)
        blank_lines = checked_switch("blank_lines", blank_lines) and start_after is not None
        arguments = max_new_tokens, start_after, max_thinking_tokens, blank_lines, bool(leading_space)
        self._build(schema, index_of, *arguments)


class _IndexPlugin(_Plugin):
    def __init__(
        self,
        index: Index | Sequence[Index | None],
        *,
        max_new_tokens: int | None = None,
        start_after: str | None = None,
        max_thinking_tokens: int | None = None,
        blank_lines: bool = False,
    ) -> None:
        self._build(index, _checked_index, max_new_tokens, start_after, max_thinking_tokens, blank_lines)


def _through_cache(
    describe: Callable[[Any], Source],
    tokenizer: TokenizerLike,
    eos_token_ids: TokenIds | None,
    cache: IndexCache | None,
    limits: Limits | None,
) -> Callable[[Any], Index]:
    @functools.cache  # A list's equal patterns share one index, even if the cache is turned off.
    def look_up(source: Source) -> Index:
        chosen = default_cache() if cache is None else cache
        return get_source_index(chosen, source, tokenizer, eos_token_ids, limits)

    return lambda given: look_up(describe(given))


def _checked_index(value: object) -> Index:
    if not isinstance(value, Index):
        raise UsageError(
            f"Expected an Index; got {excerpt(value)}",
            remedy="Get one from get_structure_index, get_grammar_index, get_json_index or get_index",
        )
    return value


class _LogitsProcessor(_Plugin):
    _takes_lists = True

    def __call__(self, input_ids: Tokens, scores: Logits) -> Logits:
        """New scores, with -inf for each token that may not come next. Takes one row or a batch."""
        return self._masked(input_ids, scores, overwrite=False)

    def in_place(self, input_ids: Tokens, scores: Logits) -> Logits:
        """A call that saves the copy: it overwrites contiguous scores on the CPU, and returns them.

        Any other scores are left as they are, so use the result. It spoils `generate`'s `output_logits`.
        """
        return self._masked(input_ids, scores, overwrite=True)

    def _masked(self, input_ids: Tokens, scores: Logits, overwrite: bool) -> Logits:
        check_logits(scores)
        ids: Any = input_ids if _is_slow_to_fetch(input_ids) else token_array(input_ids)
        shape = scores.shape
        batched = len(shape) == 2
        if ids.ndim != len(shape) or (len(ids) != shape[0] if batched else ids.ndim != 1):
            raise UsageError(
                f"Token ids of shape {tuple(ids.shape)} do not go with logits of shape {tuple(shape)}",
                remedy="Pass one sequence and its next token's logits, or a batch of each",
            )
        self._check_row_count(len(ids) if batched else 1)
        loop = current_loop()
        if loop.is_exempt(ids.shape[-1]):
            return scores
        ids, batch = (ids, scores) if batched else (ids[None, : loop.length], scores[None])
        rows = self._history.rows(ids, loop, drafts=batched)
        masks = [row and row[0].mask() for row in rows]
        # A tokenizer may have a few tokens that its model lacks, which matters only if one is needed.
        if shape[-1] < self._size:
            needed = max([self._eos, *map(first_allowed, set(filter(None, masks)))])
            if needed >= shape[-1]:
                raise UsageError(
                    f"The logits have {shape[-1]:,} columns, but the match needs token {needed:,}",
                    remedy="Check that the tokenizer and the model belong together",
                )
        if loop.may_drop_eos or self._has_budget:
            self._overrides.judge(self._history, loop, ids, batch, rows, masks)
        out = masked(batch, masks, overwrite)
        return cast("Logits", out if batched else out[0])

    def apply(self, logits: Logits, context: Tokens) -> Logits:
        """The same as a call, as `Sampler` makes it. `context` is the prompt and the generated tokens."""
        return self(context, logits)


def _is_slow_to_fetch(ids: Any) -> bool:
    return getattr(ids, "is_cuda", False) and ids.numel() > _MOST_FETCHED and not ids.is_floating_point()


class _PrefixFunction(_Plugin):
    def __call__(self, batch_id: int, input_ids: Tokens) -> list[int]:
        """The ids that may follow one sequence. `batch_id` is not used."""
        ids = token_array(input_ids)
        if ids.ndim != 1:
            raise UsageError(f"A prefix function takes one sequence; got token ids of shape {ids.shape}.")
        loop, batch = current_loop(), prefix_batch()
        if batch and loop.is_exempt(len(ids)):
            return list(range(batch.scores.shape[-1]))
        (row,) = self._history.rows(ids[None], loop, drafts=True)
        assert row is not None
        if batch and batch.is_last_row and self._has_budget:
            self._judge(loop, token_array(batch.ids), batch.scores)
        return _allowed_ids(row[0].mask()).copy()

    def _judge(self, loop: Loop, ids: Any, scores: Any) -> None:
        rows = self._history.rows(ids, loop, drafts=True)
        masks = [row and row[0].mask() for row in rows]
        self._overrides.judge(self._history, loop, ids, scores, rows, masks)


@functools.lru_cache(maxsize=8)
def _allowed_ids(mask: Mask) -> list[int]:
    return cast(list[int], np.flatnonzero(to_flags(mask, 8 * len(mask))).tolist())


class RegexLogitsProcessor(_RegexPlugin, _LogitsProcessor):
    """Makes the generated text match a regex. One object serves any number of calls and threads.

    `pattern` may be a list, with a pattern or None for each prompt of a batch. With `max_new_tokens`,
    the match and its EOS always fit in that many tokens, and a warning says if that overrode the model.
    With `start_after`, the text is free until that marker, which is forced after `max_thinking_tokens`,
    and which `blank_lines` may follow.
    `leading_space` allows one space before the match. `eos_token_ids` should be the ids that stop
    generation: `model.generation_config.eos_token_id`.
    """


class JSONLogitsProcessor(_JSONPlugin, _LogitsProcessor):
    """Makes the generated text valid under a JSON Schema: a dict, JSON text or a Pydantic model.

    Takes the arguments of `RegexLogitsProcessor`, and the schema options of `get_json_index`.
    Here `leading_space` and `blank_lines` are on by default.
    """


class IndexLogitsProcessor(_IndexPlugin, _LogitsProcessor):
    """Makes the generated text match any index, such as that of a grammar or of tool calls.

    `index` may be a list, with an index or None for each prompt of a batch. The other arguments mean what
    they do for `RegexLogitsProcessor`.
    """


class RegexPrefixAllowedTokens(_RegexPlugin, _PrefixFunction):
    """A `prefix_allowed_tokens_fn` for one regex, with the arguments of `RegexLogitsProcessor`."""


class JSONPrefixAllowedTokens(_JSONPlugin, _PrefixFunction):
    """A `prefix_allowed_tokens_fn` for one JSON Schema, with the arguments of `JSONLogitsProcessor`."""


class IndexPrefixAllowedTokens(_IndexPlugin, _PrefixFunction):
    """A `prefix_allowed_tokens_fn` for one index, with the arguments of `IndexLogitsProcessor`."""
