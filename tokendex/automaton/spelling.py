"""How the edges of a vertex, which are sets of symbols, are written in bytes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tokendex.automaton import charsets
from tokendex.automaton.alphabet import ASCII_BITS, Alphabet
from tokendex.automaton.charsets import CHARACTERS, QUOTED, CharSet
from tokendex.automaton.decoders import Decoder, Runs, escape_decoder, utf8_decoder
from tokendex.automaton.limits import Budget

_BEYOND_ASCII = charsets.intersection(CHARACTERS, (0x80, QUOTED))
_MUST_ESCAPE = charsets.union((0, 0x20), charsets.of('"\\'))
_PLAIN_ASCII = charsets.difference((0, 0x80), _MUST_ESCAPE)


@dataclass(frozen=True, eq=False, slots=True)
class Template:
    """Byte states that can be copied to many places. A block's first state is its entry."""

    shapes: NDArray[np.int32]  # [state]
    targets: NDArray[np.int32]  # [each state's slots in turn] -> a state of the template, or ~exit


@dataclass(frozen=True, slots=True)
class Plan:
    """The byte state of a vertex. Its slots are the `direct` edges, then each decoder's entry states."""

    shape: int
    direct: tuple[int, ...] | None  # Positions among the vertex's edges. None: all of them, and no decoder.
    decoders: tuple[tuple[Template, tuple[int, ...], tuple[int, ...]], ...]  # With its exits and its entries.


class Speller(dict[tuple[int, ...], Plan]):
    """Maps the masks of a vertex's edges to its plan, and numbers the shapes that the plans use.

    A shape gives each byte a slot, from 1 up, or 0 if the byte leads nowhere.
    """

    def __init__(self, alphabet: Alphabet, budget: Budget) -> None:
        self._alphabet, self._budget = alphabet, budget
        self._templates: dict[tuple[Runs, ...], Template] = {}
        self._symbols: dict[int, CharSet] = {}
        self.shapes: dict[bytes, int] = {bytes(256): 0}

    def _shape(self, runs: Runs) -> tuple[int, list[int]]:
        """The shape of a state with these edges, and the target of each slot."""
        row, slots = bytearray(256), dict[int, int]()
        for start, stop, target in runs:
            slot = slots.setdefault(target, len(slots) + 1)
            if stop - start == 1:
                row[start] = slot
            else:
                row[start:stop] = bytes((slot,)) * (stop - start)
        self._budget.spend(3 + len(runs) // 2)
        return self.shapes.setdefault(bytes(row), len(self.shapes)), list(slots)

    def _template(self, decoder: Decoder) -> Template:
        self._budget.spend(30 + 8 * len(decoder.states))
        if decoder.states not in self._templates:
            shapes, targets = zip(*map(self._shape, decoder.states), strict=True)
            flat = [target for slots in targets for target in slots]
            self._templates[decoder.states] = Template(np.array(shapes, np.int32), np.array(flat, np.int32))
        return self._templates[decoder.states]

    def __missing__(self, masks: tuple[int, ...]) -> Plan:
        for mask in masks:
            if mask not in self._symbols:
                self._symbols[mask] = self._alphabet.symbols(mask)
        sets = [self._symbols[mask] for mask in masks]
        if masks and masks[-1] > ASCII_BITS:
            plan = self._plan(sets)
        else:
            runs = [(*span, edge) for edge, chars in enumerate(sets) for span in charsets.spans(chars)]
            plan = Plan(self._shape(tuple(runs))[0], None, ())
        self[masks] = plan
        return plan

    def _plan(self, sets: list[CharSet]) -> Plan:
        self._budget.spend(sum(10 + len(chars) * self._alphabet.cost for chars in sets))
        single, wide, escaped = _spellings(sets)
        runs = [(*span, edge) for edge, chars in enumerate(single) for span in charsets.spans(chars)]
        direct = tuple(edge for edge, chars in enumerate(single) if chars)
        decoders = []
        for make, spelt in (utf8_decoder, wide), (escape_decoder, escaped):
            if exits := tuple(edge for edge, chars in enumerate(spelt) if chars):
                spans = [(*span, n) for n, edge in enumerate(exits) for span in charsets.spans(spelt[edge])]
                decoder = make(tuple(sorted(spans)))
                unused = len(sets) + len(runs)
                entries = {state: 0 for _, _, state in decoder.entry}
                label = {state: unused + position for position, state in enumerate(entries)}
                runs += [(start, stop, label[state]) for start, stop, state in decoder.entry]
                decoders.append((self._template(decoder), exits, tuple(entries)))
        if len({byte for start, stop, _ in runs for byte in range(start, stop)}) < sum(
            b - a for a, b, _ in runs
        ):
            raise AssertionError("One byte would stand both inside and outside a JSON string.")
        return Plan(self._shape(tuple(runs))[0], direct, tuple(decoders))


def _spellings(sets: list[CharSet]) -> tuple[list[CharSet], list[CharSet], list[CharSet]]:
    """For each edge, the characters that it reads as one byte, as longer UTF-8, and as an escape.

    Inside a JSON string, a character that needs no escape has one only where the vertex does not tell it from
    its kind. Free text has every spelling, a key or a constant has one, and no vertex needs a large decoder.
    """
    single, wide, escaped = [], [], []
    for symbols in sets:
        plain = charsets.intersection(symbols, (0, QUOTED))
        inside = tuple(bound - QUOTED for bound in charsets.intersection(symbols, (QUOTED, 2 * QUOTED)))
        beyond = charsets.intersection(inside, _BEYOND_ASCII)
        ascii_sets = charsets.intersection(plain, (0, 0x80)), charsets.intersection(inside, _PLAIN_ASCII)
        single.append(charsets.union(*ascii_sets))
        wide.append(charsets.union(charsets.intersection(plain, _BEYOND_ASCII), beyond))
        if inside != CHARACTERS:
            inside = charsets.intersection(inside, _MUST_ESCAPE) + (beyond if beyond == _BEYOND_ASCII else ())
        escaped.append(inside)
    return single, wide, escaped
