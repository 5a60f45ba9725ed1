"""Collects masks in the form that `Masks` stores, each distinct one once."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton.limits import Budget
from tokendex.index.arrays import (
    Flags,
    Indices,
    number_rows,
    offsets_of,
    run_bytes,
    run_starts,
    spread,
)
from tokendex.index.masks import UNCUT, Masks, mask_bytes
from tokendex.tokenizers.text import TokenText

_BITS = (1 << np.arange(8)).astype(np.uint8)
_RECENT = 32  # How many dense masks a new one is compared with.


class MaskBuilder:
    """Until `finish`, dense mask `n` is numbered `~n`, and the others count up from the empty one."""

    def __init__(self, text: TokenText, budget: Budget) -> None:
        self._text, self._budget = text, budget
        self._tokens = len(text.offsets) - 1
        self._dense: list[NDArray[np.uint8]] = []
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
        patches = run_bytes(entries, offsets_of(np.bincount(rows >> 32, minlength=len(parents))))
        known = self._patched
        keys = zip(parents.tolist(), cuts.tolist(), patches, strict=True)
        return np.array(
            [known.setdefault(key, len(known)) if key[2] or key[1] != UNCUT else key[0] for key in keys],
            np.intp,
        )

    def _add_bits(self, allowed: Flags) -> int:
        """Add one large mask: as a patch to a like one if that is much smaller, or else dense."""
        bits = np.zeros(mask_bytes(self._tokens), np.uint8)
        bits[: -(-self._tokens // 8)] = np.packbits(allowed, bitorder="little")
        recent = range(max(len(self._dense) - _RECENT, 0), len(self._dense))
        self._budget.spend(10 + (40 + len(recent)) * len(bits) // 4096)
        choices = [(0, bits), *[(~number, bits ^ self._dense[number]) for number in recent]]
        parent, flips = min(choices, key=lambda choice: np.count_nonzero(choice[1]))
        places = flips.nonzero()[0]
        if len(places) > len(bits) // 4:
            self._dense.append(bits)
            return ~(len(self._dense) - 1)
        patch = (places << 8 | flips.take(places)).astype(np.uint32).tobytes()
        return self._patched.setdefault((parent, UNCUT, patch), len(self._patched)) if patch else parent

    def add_group(self, allows: Flags, effect_of_token: NDArray[np.int32]) -> Indices:
        """Add a mask for each column of [effect, state] -> whether the state allows that effect's tokens."""
        self._budget.spend(100 + len(allows) + allows.size // 256 + self._tokens // 128)
        mask_of_state, states = number_rows(allows.T)
        allows = allows.take(states, axis=1)
        class_of_effect, effects = number_rows(allows)
        # A cell is the tokens of one class and one length. Cells are in the order of their lengths.
        cell_of_token = np.multiply(self._text.lengths, len(effects), dtype=np.intp)
        cell_of_token += class_of_effect.take(effect_of_token)
        sizes = np.bincount(cell_of_token)
        cells = sizes.nonzero()[0]
        holds = np.ascontiguousarray(
            allows.take(effects.take(cells % len(effects)), axis=0).T
        )  # [mask, cell]
        lengths = cells // len(effects)
        bases, cuts = self._choose_bases(holds, sizes.take(cells).astype(np.int32), lengths)

        numbers = np.zeros(len(holds) + 1, np.intp)  # [mask], and last the empty one
        chosen = np.zeros(len(sizes), np.bool_)
        for base in (bases == np.arange(len(holds))).nonzero()[0]:
            chosen[cells] = holds[base]
            numbers[base] = self._add_bits(chosen.take(cell_of_token))
        inherited = holds.take(bases, axis=0) & (lengths <= np.where(bases < 0, -1, cuts)[:, None])
        owners, flipped = (holds != inherited).nonzero()
        tokens, rows = _tokens_of(cells.take(flipped), cell_of_token, sizes)
        return self.add_patches(numbers.take(bases), cuts, owners.take(rows), tokens).take(mask_of_state)

    def _choose_bases(
        self, holds: Flags, sizes: NDArray[np.int32], lengths: Indices
    ) -> tuple[Indices, Indices]:
        """[mask] -> the mask that it is a patch of (itself for a base, -1 for none), and its cut."""
        firsts = run_starts(lengths).nonzero()[0]
        cut_choices = lengths.take(firsts)
        cut_choices[-1] = UNCUT
        held = np.add.reduceat(holds * sizes, firsts, axis=1)  # [mask, length] -> tokens
        totals = held.sum(axis=1)
        bases, cuts, costs = np.full(len(holds), -1), np.full(len(holds), UNCUT), totals.copy()
        # The largest mask whose patch is still long becomes a base, and all try it.
        while (costly := costs > self._tokens // 256 + 16).any():
            self._budget.spend(40 + holds.size // 128)
            base = int((totals * costly).argmax())
            differing = np.add.reduceat((holds != holds[base]) * sizes, firsts, axis=1)
            by_cut = ((differing - held).cumsum(axis=1) + totals[:, None])[:, ::-1]
            best, least = by_cut.argmin(axis=1), by_cut.min(axis=1)
            better = least < costs
            bases[better], costs[better] = base, least[better]
            cuts[better] = cut_choices[::-1].take(best[better])
        return bases, cuts

    def finish(self, numbers: Indices) -> tuple[Masks, Indices]:
        """The masks, and the final form of these numbers."""
        count = len(self._dense)

        def final(masks: Indices) -> Indices:
            return np.where(masks > 0, masks + count, -masks)

        parents, cuts, patches = zip(*[(0, UNCUT, b"")] * count, *self._patched, strict=True)
        entries = np.frombuffer(b"".join(patches), np.uint32)
        masks = Masks(
            np.array(self._dense, np.uint8).reshape(count, mask_bytes(self._tokens)),
            final(np.array(parents)),
            np.array(cuts, np.uint8),
            offsets_of(np.array(list(map(len, patches))) // entries.itemsize),
            entries >> 8,
            entries.astype(np.uint8),
        )
        return masks, final(numbers)


def _tokens_of(cells: Indices, cell_of_token: Indices, sizes: Indices) -> tuple[Indices, Indices]:
    """The tokens of each of these cells in turn, and the position of the cell that each is from."""
    wanted = np.zeros(len(sizes), np.bool_)
    wanted[cells] = True
    tokens = wanted.take(cell_of_token).nonzero()[0]
    tokens = np.sort(cell_of_token.take(tokens) << 32 | tokens) & 0xFFFFFFFF
    positions, rows = spread(offsets_of(sizes * wanted).take(cells), sizes.take(cells))
    return tokens.take(positions), rows
