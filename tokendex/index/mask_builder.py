"""Collects masks in the form that `Masks` stores, each distinct one once."""

from __future__ import annotations

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.limits import Budget
from tokendex.index.arrays import (
    Flags,
    Indices,
    number_rows,
    numbered,
    offsets_of,
    run_bytes,
    run_starts,
    spread,
)
from tokendex.index.masks import ALL_BITS, FIRST_DENSE, NO_TOKENS, UNCUT, Masks
from tokendex.tokenizers.text import TokenText

_BITS = (1 << np.arange(8)).astype(np.uint8)
_TOKENS_PER_PATCHED = 256  # A patch that flips more than one token in this many is long.
_FEW_MASKS = 8  # So few are made whole sooner than they are compared by length.
_COST_OF_CUT = 48  # A patch of this many tokens is applied sooner than a cut.
_RECENT = 32  # How many dense masks a new one is compared with.


class MaskBuilder:
    """Until `finish`, the masks that are no patch have their numbers negated, and the others count from 1."""

    def __init__(self, text: TokenText, budget: Budget) -> None:
        self._text, self._budget = text, budget
        self._tokens = len(text.offsets) - 1
        # The empty mask, the full one, and then the dense ones.
        self._whole = [np.frombuffer(bits * text.mask_bytes, np.uint8) for bits in (b"\0", b"\xff")]
        # (parent, cut, patch) -> mask. A patch is an array of place << 8 | flips.
        self._patched: dict[tuple[int, int, bytes], int] = {(0, UNCUT, b""): 0}

    def add_patches(self, parents: Indices, cuts: Indices, owners: Indices, tokens: Indices) -> Indices:
        """Add a mask for each parent and cut, with the tokens flipped that it owns."""
        self._budget.spend(30 + len(parents) + len(tokens) // 16)
        rows = np.sort(owners << 32 | tokens)
        firsts = run_starts(rows >> 3).nonzero()[0]
        flips = np.add.reduceat(_BITS.take(rows & 7), firsts, dtype=np.uint8)
        rows = rows.take(firsts)
        entries = (rows >> 3 << 8 | flips).astype(np.uint32)
        sizes = np.bincount(rows >> 32, minlength=len(parents))
        patches = run_bytes(entries, offsets_of(sizes))
        numbers = parents.copy()
        changed = (cuts != UNCUT) | (sizes > 0)
        keys = compress(zip(parents.tolist(), cuts.tolist(), patches, strict=True), changed.tolist())
        numbers[changed] = numbered(keys, self._patched)
        return numbers

    def _add_large(self, holds: Flags, tokens: Indices | slice, kind_of: Indices) -> list[int]:
        """Add a mask for each column of [kind, mask] -> whether it holds the tokens of that kind."""
        numbers = []
        for first in range(0, holds.shape[1], 8):  # One pass over the tokens serves eight masks.
            eight = holds[:, first : first + 8]
            self._budget.spend(10 + len(kind_of) // 400)
            flags = np.zeros(8 * self._text.mask_bytes, np.uint8)
            flags[tokens] = np.packbits(eight, axis=1, bitorder="little").ravel().take(kind_of)
            for bit in _BITS[: eight.shape[1]]:
                numbers.append(self._add_whole(np.packbits(flags & bit, bitorder="little")))
        return numbers

    def _add_whole(self, bits: NDArray[np.uint8]) -> int:
        """Add one large mask: as a patch to a like one if that is much smaller, or else dense."""
        count = len(self._whole)
        tried = [NO_TOKENS, ALL_BITS, *range(max(count - _RECENT, FIRST_DENSE), count)]
        self._budget.spend(10 + (8 + len(tried)) * len(bits) // 4096)
        differing, parent = min((np.count_nonzero(bits != self._whole[number]), number) for number in tried)
        if differing > len(bits) // 4:
            self._whole.append(bits)
            return -count
        flips = bits ^ self._whole[parent]
        places = (flips != 0).nonzero()[0]
        patch = (places << 8 | flips.take(places)).astype(np.uint32).tobytes()
        return self._patched.setdefault((-parent, UNCUT, patch), len(self._patched)) if patch else -parent

    def add_group(self, allows: Flags, tokens: Indices | slice, effect_of: Indices) -> Indices:
        """Add a mask for each column of [effect, state] -> whether the state allows that effect's tokens."""
        self._budget.spend(100 + len(allows) + allows.size // 256 + len(effect_of) // 100)
        if not len(effect_of):
            return np.zeros(allows.shape[1], np.intp)
        mask_of_state, states = number_rows(allows.T)
        allows = allows.take(states, axis=1)
        if len(states) <= _FEW_MASKS:
            return np.take(self._add_large(allows, tokens, effect_of), mask_of_state)
        class_of_effect, effects = number_rows(allows)
        # A cell is the tokens of one class and one length. Cells are in the order of their lengths.
        cell_of = np.multiply(self._text.lengths[tokens], len(effects), dtype=np.intp)
        cell_of += class_of_effect.take(effect_of)
        sizes = np.bincount(cell_of)
        cells = sizes.nonzero()[0]
        lengths, classes = np.divmod(cells, len(effects))
        holds = allows.take(effects.take(classes), axis=0)  # [cell, mask]
        bases, cuts = self._choose_bases(holds, sizes.take(cells).astype(np.int32), lengths)

        numbers = np.zeros(len(states) + 1, np.intp)  # [mask], and last the empty one
        own_bases = (bases == np.arange(len(states))).nonzero()[0]
        chosen = np.zeros((len(sizes), len(own_bases)), np.bool_)
        chosen[cells] = holds.take(own_bases, axis=1)
        numbers[own_bases] = self._add_large(chosen, tokens, cell_of)
        inherited = holds.take(bases, axis=1) & (lengths[:, None] <= np.where(bases < 0, -1, cuts))
        flipped, owners = (holds != inherited).nonzero()
        places, rows = _places_of(cells.take(flipped), cell_of, sizes)
        flips = places if isinstance(tokens, slice) else tokens.take(places)
        masks = self.add_patches(numbers.take(bases), cuts, owners.take(rows), flips)
        return masks.take(mask_of_state)

    def _choose_bases(
        self, holds: Flags, sizes: NDArray[np.int32], lengths: Indices
    ) -> tuple[Indices, Indices]:
        """[mask] -> the mask that it is a patch of (itself for a base, -1 for none), and its cut."""
        is_last = np.append(lengths[1:] != lengths[:-1], True)
        lasts = is_last.nonzero()[0][::-1]  # Of each length. Ties go to the longest cut.
        cut_choices = lengths.take(lasts)
        cut_choices[0] = UNCUT
        held = holds * sizes[:, None]
        totals = held.sum(axis=0)
        changes = (
            sizes[:, None] - 2 * held
        )  # [cell, mask] -> what the patch grows by if the base has the cell
        bases, cuts, costs = np.full(len(totals), -1), np.full(len(totals), UNCUT), totals.copy()
        # The largest mask whose patch is still long becomes a base, and the others try it.
        while (costly := costs > self._tokens // _TOKENS_PER_PATCHED + 16).any():
            base, trying = int((totals * costly).argmax()), (costs > 16).nonzero()[0]
            inside = holds[:, base].nonzero()[0]
            self._budget.spend(50 + len(inside) * len(trying) // 128)
            growth = np.zeros((len(inside) + 1, len(trying)), np.int32)
            changes.take(inside, axis=0).take(trying, axis=1).cumsum(axis=0, out=growth[1:])
            by_cut = growth.take(inside.searchsorted(lasts, "right"), axis=0)
            by_cut[1:] += _COST_OF_CUT
            least = by_cut.min(axis=0) + totals.take(trying)
            better = least < costs.take(trying)
            masks = trying[better]
            bases[masks], costs[masks] = base, least[better]
            cuts[masks] = cut_choices.take(by_cut.argmin(axis=0)[better])
        return bases, cuts

    def finish(self, numbers: Indices) -> tuple[Masks, Indices]:
        """The masks, and the final form of these numbers."""
        count = len(self._whole) - 1

        def final(masks: Indices) -> Indices:
            return np.where(masks > 0, masks + count, -masks)

        parents, cuts, patches = zip(*[(0, UNCUT, b"")] * count, *self._patched, strict=True)
        entries = np.frombuffer(b"".join(patches), np.uint32)
        masks = Masks(
            memoryview(b"".join([bits.data for bits in self._whole[FIRST_DENSE:]])),
            final(np.array(parents)).data,
            memoryview(bytes(cuts)),
            offsets_of(np.array(list(map(len, patches))) // entries.itemsize).data,
            (entries >> 8).data,
            entries.astype(np.uint8).data,
        )
        return masks, final(numbers)


def _places_of(cells: Indices, cell_of: Indices, sizes: Indices) -> tuple[Indices, Indices]:
    """The places in `cell_of` of each of these cells in turn, and which of the cells each belongs to."""
    wanted = np.zeros(len(sizes), np.bool_)
    wanted[cells] = True
    places = wanted.take(cell_of).nonzero()[0]
    places = np.sort(cell_of.take(places) << 32 | places) & 0xFFFFFFFF
    positions, rows = spread(offsets_of(sizes * wanted).take(cells), sizes.take(cells))
    return places.take(positions), rows
