"""The logits processors and the prefix functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np

from tokendex.errors import UsageError
from tokendex.processors.arguments import Logits, Tokens, check_logits, token_array
from tokendex.processors.constraint import Constraint
from tokendex.processors.history import History
from tokendex.processors.masking import masked
from tokendex.processors.masks import Mask, first_allowed, to_flags

if TYPE_CHECKING:
    from tokendex.cache import IndexCache
    from tokendex.expression import Limits
    from tokendex.index import RegexLike, Source
    from tokendex.schema import SchemaOptions
    from tokendex.tokenizers import TokenIds, TokenizerLike

# On an H100, fetching this many token ids takes as long as the launches that hash any number of them there.
_MOST_FETCHED = 1 << 14


class _Plugin:
    """What the four plug-ins share: their indexes, and the sequences that they have seen."""

    _takes_lists = False

    def _build(
        self,
        describe: Callable[[Any], Source],
        given: Any,
        tokenizer: TokenizerLike,
        eos_token_ids: TokenIds | None,
        max_new_tokens: int | None,
        start_after: str | None,
        cache: IndexCache | None,
        limits: Limits | None,
    ) -> None:
        from tokendex.cache import default_cache, get_source_index

        if not isinstance(given, list | tuple):
            sources: list[Source | None] = [describe(given)]
        elif not self._takes_lists:
            raise UsageError(
                f"{type(self).__name__} cannot tell a batch's prompts apart, so it takes no list. "
                "Pass the list to RegexLogitsProcessor or JSONLogitsProcessor."
            )
        elif not given:
            raise UsageError("The list is empty. Give each prompt a pattern, a schema or None.")
        else:
            sources = [None if item is None else describe(item) for item in given]

        cache = default_cache() if cache is None else cache
        constraints = {
            source: Constraint(
                get_source_index(cache, source, tokenizer, eos_token_ids, limits), max_new_tokens, start_after
            )
            for source in dict.fromkeys(sources)
            if source is not None
        }
        self._history = History([None if source is None else constraints[source] for source in sources])
        vocabulary = next((each.index.vocabulary for each in constraints.values()), None)
        self._size, self._eos = (
            (0, 0) if vocabulary is None else (len(vocabulary), vocabulary.eos_token_ids[0])
        )

    def reset(self) -> None:
        """Forget the sequences seen so far, so that this thread's next call is taken for a prompt.

        transformers' `generate` never needs it. A generation that another thread is running goes on.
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
        leading_space: bool = False,
        cache: IndexCache | None = None,
        limits: Limits | None = None,
    ) -> None:
        from tokendex.index import regex_source

        describe = functools.partial(regex_source, leading_space=leading_space)
        self._build(describe, pattern, tokenizer, eos_token_ids, max_new_tokens, start_after, cache, limits)


class _JSONPlugin(_Plugin):
    def __init__(
        self,
        schema: Any,
        tokenizer: TokenizerLike,
        *,
        eos_token_ids: TokenIds | None = None,
        max_new_tokens: int | None = None,
        start_after: str | None = None,
        leading_space: bool = False,
        cache: IndexCache | None = None,
        limits: Limits | None = None,
        **options: Unpack[SchemaOptions],
    ) -> None:
        from tokendex.index import schema_source

        describe = functools.partial(schema_source, leading_space=leading_space, **options)
        self._build(describe, schema, tokenizer, eos_token_ids, max_new_tokens, start_after, cache, limits)


class _LogitsProcessor(_Plugin):
    _takes_lists = True

    def __call__(self, input_ids: Tokens, scores: Logits) -> Logits:
        """New scores, with -inf for each token that may not come next. Takes one row or a batch."""
        check_logits(scores)
        ids: Any = input_ids if _is_slow_to_fetch(input_ids) else token_array(input_ids)
        shape = tuple(scores.shape)
        if ids.shape[:-1] != shape[:-1] or not 1 <= len(shape) <= 2:
            raise UsageError(
                f"Token ids of shape {tuple(ids.shape)} do not go with logits of shape {shape}. "
                "Pass one sequence and its next token's logits, or a batch of each."
            )
        batched = ids.ndim == 2
        count, prompts = len(ids) if batched else 1, len(self._history.constraints)
        if count % prompts:
            raise UsageError(
                f"The batch's {count} rows are not a multiple of the list's length, {prompts}. "
                "Give each prompt of the batch one entry, and None to leave it free."
            )
        rows = self._history.cursors(ids if batched else ids[None], drafts=batched)
        masks = [row and row[0].mask(row[1]) for row in rows]
        # A tokenizer may have a few tokens that its model lacks, which matters only if one is needed.
        if shape[-1] < self._size:
            needed = max([self._eos, *map(first_allowed, set(filter(None, masks)))])
            if needed >= shape[-1]:
                raise UsageError(
                    f"The logits have {shape[-1]:,} columns, but the match needs token {needed:,}. "
                    "Check that the tokenizer and the model belong together."
                )
        return cast(Logits, masked(scores, masks) if batched else masked(scores[None], masks)[0])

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
        (row,) = self._history.cursors(ids[None], drafts=True)
        assert row is not None
        return _allowed_ids(row[0].mask(row[1])).copy()


@functools.lru_cache(maxsize=8)
def _allowed_ids(mask: Mask) -> list[int]:
    return cast(list[int], np.flatnonzero(to_flags(mask, 8 * len(mask))).tolist())


class RegexLogitsProcessor(_RegexPlugin, _LogitsProcessor):
    """Makes the generated text match a regex. One object serves any number of calls and threads.

    `pattern` may be a list, with a pattern or None for each prompt of a batch. With `max_new_tokens`,
    the match and its EOS always fit in that many tokens. With `start_after`, the text is free until
    that marker. `leading_space` allows one space before the match. `eos_token_ids` should be the ids
    that stop generation: `model.generation_config.eos_token_id`.
    """


class JSONLogitsProcessor(_JSONPlugin, _LogitsProcessor):
    """Makes the generated text valid under a JSON Schema: a dict, JSON text or a Pydantic model.

    Takes the arguments of `RegexLogitsProcessor`, and the schema options of `get_json_index`.
    """


class RegexPrefixAllowedTokens(_RegexPlugin, _PrefixFunction):
    """A `prefix_allowed_tokens_fn` for one regex, with the arguments of `RegexLogitsProcessor`."""


class JSONPrefixAllowedTokens(_JSONPlugin, _PrefixFunction):
    """A `prefix_allowed_tokens_fn` for one JSON Schema, with the arguments of `JSONLogitsProcessor`."""
