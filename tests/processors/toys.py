"""A vocabulary that a reader can hold in mind, and an oracle that tries every token sequence."""

import functools
import re

import numpy as np

from tokendex import Vocabulary

TOKENS = [b"<eos>", b"a", b"b", b"ab", b"abb", b"1", b"<", b">", b"t>", b">a", b">x", b" ", b"<t>", None]
EOS, A, B, AB, ABB, ONE, OPEN, CLOSE, T_CLOSE, CLOSE_A, CLOSE_X, SPACE, MARK, UNUSED = range(len(TOKENS))
TOY = Vocabulary(TOKENS, [EOS], [MARK])


def allowed(processor, ids):
    """The ids that a processor leaves finite: a set for one sequence, a list of sets for a batch."""
    ids = np.array(ids, dtype=np.int64)
    scores = processor(ids, np.zeros((*ids.shape[:-1], len(TOKENS)), dtype=np.float32))
    rows = [set(np.flatnonzero(np.isfinite(row)).tolist()) for row in np.atleast_2d(scores)]
    return rows if ids.ndim == 2 else rows[0]


def oracle(pattern, budget, marker=None):
    """A function from the generated tokens to those that may come next, by exhaustive search."""

    def matched_part(text):
        if marker is None:
            return text
        _, found, rest = text.partition(marker.encode())
        return rest if found else None

    def fits(text, token, left):
        part = matched_part(text)
        if token == EOS:
            return part is not None and re.fullmatch(pattern, part.decode()) is not None
        if token == UNUSED or (token == MARK and (part is not None or matched_part(text + TOKENS[MARK]))):
            return False
        return can_finish(text + TOKENS[token], left - 1)

    @functools.cache
    def can_finish(text, left):
        return left > 0 and any(fits(text, token, left) for token in range(len(TOKENS)))

    def next_tokens(tokens):
        text = b"".join(TOKENS[token] for token in tokens)
        return {token for token in range(len(TOKENS)) if fits(text, token, budget - len(tokens))}

    return next_tokens


def too_ambiguous(start):
    """A grammar: "1", or `start` and then a text that, after 20 "a", can be read in too many ways."""
    counts = " | ".join(f'x{{{5000 + count}}} "1"{{{100 + count}}}' for count in range(12_000))
    return f'root ::= "1" | "{start}" ("aa")* ({counts})\nx ::= "a" | "b" x "b"'
