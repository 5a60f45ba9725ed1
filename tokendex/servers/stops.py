"""A request's own stop tokens and stop strings."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from tokendex.tokenizers import Vocabulary, resolve_vocabulary, token_table


def with_stop_tokens(vocabulary: Vocabulary, stop_token_ids: Iterable[int] | None) -> Vocabulary:
    """Each is an EOS. Masking them until the end would not do: the other tokens may not finish a match."""
    stops = {token for token in stop_token_ids or () if 0 <= token < len(vocabulary)}
    return resolve_vocabulary(vocabulary, stops.union(vocabulary.eos_token_ids))


def stop_string_ends(
    vocabulary: Vocabulary, output: Sequence[int], fresh: int, stops: Iterable[str]
) -> list[int] | None:
    """Where an answer may end, if a stop string ends in the last `fresh` tokens. None if none does.

    An end is a gap between tokens that touches the first such string, counted back from the last.
    With the stop string "!?", the tokens  a  !  ?  b  give 3, 2 and 1, and the one token  a!?b  gives none.
    """
    wanted = [stop.encode(errors="surrogatepass") for stop in stops]
    last = output[-fresh - max(map(len, wanted), default=0) :]
    tail = [_text_of(vocabulary, token) for token in last]
    text, gaps = b"".join(tail), [0, *itertools.accumulate(map(len, tail))]
    seen = gaps[max(0, len(tail) - fresh)]
    starts = ((text.find(stop, max(0, seen - len(stop) + 1)), len(stop)) for stop in wanted)
    start, length = min((found for found in starts if found[0] >= 0), default=(None, 0))
    if start is None:
        return None
    return [len(tail) - count for count, gap in enumerate(gaps) if start <= gap <= start + length]


def _text_of(vocabulary: Vocabulary, token: int) -> bytes:
    """An EOS is no part of the answer, and a model can have more logits than tokens."""
    is_text = token < len(vocabulary) and token not in vocabulary.eos_token_ids
    return (is_text and token_table(vocabulary).spelling(token)) or b""
