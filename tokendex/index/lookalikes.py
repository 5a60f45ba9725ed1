"""Find states that no token can tell apart, so that only one of them needs a walk of the trie.

A token sees no further than its own length, so the states far from the bound of a long repeat are alike.
Past a quote or a comma it sees only what follows one in a token, so the values of a JSON text are alike too.
And from inside a character, only the few tokens that begin inside one count.
"""

from __future__ import annotations

from itertools import repeat

import numpy as np

from tokendex.index.arrays import Flags, Indices, distinct, numbered, offsets_of, row_bytes, run_bytes
from tokendex.index.effect_walk import walk_effects
from tokendex.index.machine import Machine
from tokendex.index.partition import Partition
from tokendex.index.sparse_walk import walk_sparsely
from tokendex.tokenizers.text import TokenText

# Unless this many in so many states read many bytes, walking each state costs less than a search.
_LEAST_WIDE, _PER_STATES = 1024, 32_768
_LEAST_INSIDE = 400
_MARKS = b'"', b",]}"  # Few tokens go on after these.


def lookalikes(machine: Machine, text: TokenText, live: Flags) -> Indices:
    """[state] -> the lowest state found to allow the same tokens."""
    labels = machine.shapes * 2 + live
    # A shape tells the first byte. Where some states are not live, the one after the last byte counts too.
    rounds = text.trie.depth - bool(live[1:].all())
    if rounds <= 0:
        return _lowest(labels)
    like = np.arange(machine.size)
    if machine.size <= min(_LEAST_WIDE, _LEAST_INSIDE):
        return like
    inside = machine.is_inside.take(machine.shapes)
    wide = np.count_nonzero(((machine.width > 8) & ~machine.is_inside).take(machine.shapes))
    if wide >= _LEAST_WIDE * (1 + machine.size // _PER_STATES):
        partition = Partition(machine, labels, _cut_at_marks(machine, text, live))
        like = _lowest(partition.refined(machine.degrees.nonzero()[0], rounds))
    if np.count_nonzero(inside & (like == np.arange(machine.size))) > _LEAST_INSIDE:
        partition = Partition(machine, labels, _cut_at_characters(machine, text, live, like))
        like = np.where(inside, _lowest(partition.refined(inside.nonzero()[0], 3)), like)
    return like


def _lowest(labels: Indices) -> Indices:
    lowest = np.full(int(labels.max()) + 1, len(labels))
    np.minimum.at(lowest, labels, np.arange(len(labels)))
    return lowest.take(labels)


def _cut_at_characters(machine: Machine, text: TokenText, live: Flags, like: Indices) -> Indices:
    """The targets of the edges, where one that ends a character of several bytes leads to a stand-in: one for
    each set of token endings that can follow. Edges from outside a character all lead to one more."""
    inside = machine.is_inside.take(machine.shapes)
    targets = np.where(inside.repeat(machine.degrees), machine.targets.astype(np.intp), machine.size)
    cut = (~np.append(inside, True).take(targets)).nonzero()[0]
    after = like.take(targets.take(cut))
    stand_in, numbers = np.zeros(machine.size, np.intp), dict[bytes, int]()
    for walked in walk_effects(machine, text.after_continuations, np.bincount(after).nonzero()[0]):
        allowed = np.zeros((1 + len(text.after_continuations.node_of_word), len(walked.members)), np.bool_)
        allowed[:-1][walked.tokens] = live[walked.effects].take(walked.effect_of, axis=0)
        allowed[-1] = live.take(walked.members)
        machine.budget.spend(len(walked.members) + allowed.size // 256)
        rows = row_bytes(np.packbits(allowed.T, axis=1))
        stand_in[walked.members] = numbered(rows, numbers) + 1
    targets[cut] = machine.size + stand_in.take(after)
    return targets


def _cut_at_marks(machine: Machine, text: TokenText, live: Flags) -> Indices:
    """The targets of the edges, where one that reads only marks ends at a stand-in past the last state: one
    for each set of token endings that can follow."""
    targets = machine.targets.astype(np.intp)
    numbers: dict[tuple[bytes, bytes, int], int] = {}
    for marks in _MARKS:
        is_other = np.ones(256, np.bool_)
        is_other[list(marks)] = False
        cut = (~machine.edges_reading(is_other)).nonzero()[0]
        if not len(cut):
            continue
        after = distinct(targets.take(cut))
        machine.budget.spend(len(after))
        reached = walk_sparsely(machine, text.after(marks), after)
        rows = np.sort((reached.starts << 32 | reached.words)[live.take(reached.ends)])
        endings = run_bytes(rows.astype(np.uint32), offsets_of(np.bincount(rows >> 32, minlength=len(after))))
        keys = zip(repeat(marks), endings, live.take(after).tolist())
        stand_ins = machine.size + numbered(keys, numbers)
        # An edge into a state that reaches too much, as the first of a string does, stays as it is.
        targets[cut] = np.where(reached.given_up, after, stand_ins).take(
            after.searchsorted(targets.take(cut))
        )
    return targets
