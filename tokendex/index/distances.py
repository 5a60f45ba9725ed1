"""How states lead to one another by whole tokens, and so which of them can still finish a match."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.automaton import DEAD
from tokendex.automaton.limits import Budget
from tokendex.index.arrays import NO_INDICES, Flags, Indices, distinct, offsets_of, spread
from tokendex.index.effect_walk import walk_effects
from tokendex.index.machine import Machine
from tokendex.index.sparse_walk import walk_sparsely
from tokendex.tokenizers.trie import Trie

NEVER = 2**31 - 2
_MANY_ALIKE = 256  # So many states of one shape share a walk of effects, however little each reaches.
_BATCH = 8192  # Bounds the tokens held at once.


def token_edges(machine: Machine, trie: Trie, starts: Indices) -> tuple[Indices, Indices]:
    """The sources and the targets of the distinct moves that one token makes from these states."""
    shapes = machine.shapes.take(starts)
    is_common = np.bincount(shapes).take(shapes) >= _MANY_ALIKE
    pairs, wide, rare = [NO_INDICES], [starts[is_common]], starts[~is_common]
    for first in range(0, len(rare), _BATCH):
        batch = rare[first : first + _BATCH]
        reached = walk_sparsely(machine, trie, batch)
        pairs.append(distinct(batch.take(reached.starts) << 32 | reached.ends))
        wide.append(batch[reached.given_up])
    for walked in walk_effects(machine, trie, np.concatenate(wide)):
        ends = walked.effects[np.bincount(walked.effect_of, minlength=len(walked.effects)) > 0]
        pairs.append(distinct((walked.members << 32 | ends)[ends != DEAD]))
    edges = np.concatenate(pairs)
    return edges >> 32, edges & 0xFFFFFFFF


def distances(goals: Flags, sources: Indices, targets: Indices, budget: Budget) -> NDArray[np.int32]:
    """[state] -> the fewest edges that lead to a goal, or `NEVER`."""
    budget.spend(len(sources) // 16)
    counts = np.bincount(targets, minlength=len(goals))
    firsts, sources = offsets_of(counts), np.sort(targets << 32 | sources) & 0xFFFFFFFF
    found = np.full(len(goals), NEVER, np.int32)
    frontier, distance = goals.nonzero()[0], 0
    while len(frontier):
        budget.spend(15)
        found[frontier] = distance
        before = sources.take(spread(firsts.take(frontier), counts.take(frontier))[0])
        frontier, distance = distinct(before[found.take(before) == NEVER]), distance + 1
    return found


def live_states(machine: Machine, trie: Trie, accepting: Flags) -> Flags:
    """[state] -> whether this vocabulary's tokens can finish a match from it."""
    live: Flags = np.arange(machine.size) != DEAD
    if trie.single_bytes.take(machine.open_bytes).all():
        return live
    # Tokens of one byte settle most states, at far less cost than all the tokens.
    spelt = machine.edges_reading(trie.single_bytes)
    edges = machine.sources()[spelt], machine.targets[spelt].astype(np.intp)
    sure = distances(accepting, *edges, machine.budget) != NEVER
    edges = token_edges(machine, trie, (live & ~sure).nonzero()[0])
    return np.not_equal(distances(sure, *edges, machine.budget), NEVER, out=live)
