"""Give each state of an automaton the mask of the tokens that it allows."""

from __future__ import annotations

import numpy as np

from tokendex.automaton.automaton import DEAD
from tokendex.index.arrays import Flags, Indices
from tokendex.index.effect_walk import walk_effects
from tokendex.index.lookalikes import lookalikes
from tokendex.index.machine import Machine
from tokendex.index.mask_builder import MaskBuilder
from tokendex.index.masks import UNCUT, Masks
from tokendex.index.sparse_walk import Reached, walk_sparsely
from tokendex.tokenizers.text import TokenText

_WIDE = 32  # Bytes. A state with fewer is cheap to walk alone.
_LEAST_TWINNED = 64  # Fewer than this fit in a walk of effects that their twins need anyway.


def build_masks(machine: Machine, text: TokenText, live: Flags) -> tuple[Masks, Indices]:
    """The masks, and [state] -> mask."""
    like = lookalikes(machine, text, live)
    states = ((like == np.arange(machine.size)) & live).nonzero()[0]
    twins = _twins(machine, states, like, live)
    alone, twinned, twins = states[twins == DEAD], states[twins != DEAD], twins[twins != DEAD]

    builder, mask_of = MaskBuilder(text, machine.budget), np.zeros(machine.size, np.intp)

    def add(starts: Indices, parents: Indices, reached: Reached) -> None:
        flips = live.take(reached.ends) != live.take(reached.twin_ends)
        masks = builder.add_patches(
            parents, np.full(len(starts), UNCUT), reached.starts[flips], reached.words[flips]
        )
        mask_of[starts[~reached.given_up]] = masks[~reached.given_up]

    def add_wide(starts: Indices) -> None:
        for walked in walk_effects(machine, text.trie, starts):
            mask_of[walked.members] = builder.add_group(live[walked.effects], walked.tokens, walked.effect_of)

    reached = walk_sparsely(machine, text.trie, alone)
    add(alone, np.zeros_like(alone), reached)
    add_wide(alone[reached.given_up])
    if len(twinned):
        reached = walk_sparsely(machine, text.trie, twinned, twins)
        add(twinned, mask_of.take(like.take(twins)), reached)
        add_wide(twinned[reached.given_up])
    return builder.finish(mask_of.take(like))


def _twins(machine: Machine, states: Indices, like: Indices, live: Flags) -> Indices:
    """For each state, a loop that most of its bytes lead to, or DEAD. Its mask is then nearly that loop's.

    In an object that takes any key, each letter of a listed key has such a state.
    """
    twins = np.zeros_like(states)
    wide = (machine.width.take(machine.shapes.take(states)) > _WIDE).nonzero()[0]
    if len(wide) < _LEAST_TWINNED:
        return twins
    widest = machine.widest_targets().take
    starts = states.take(wide)
    loops = widest(starts)
    widths = machine.width.take(machine.shapes)
    similar = 4 * widths.take(starts) > 3 * widths.take(loops)
    loops *= (widest(loops) == loops) & live.take(loops) & similar
    is_twin = np.zeros(machine.size, np.bool_)
    is_twin[like.take(loops)] = True
    loops *= ~is_twin.take(starts)
    if np.count_nonzero(loops) >= _LEAST_TWINNED:
        twins[wide] = loops
    return twins
