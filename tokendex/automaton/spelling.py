"""How the edges of a vertex, which are sets of symbols, are written in bytes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, pairwise
from operator import mul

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
_BYTES = [bytes([value]) for value in range(256)]

# The spans of the characters of a set that are read as one byte, as longer UTF-8, and as an escape.
_Spans = tuple[tuple[int, int], ...]
_Spelling = tuple[_Spans, _Spans, _Spans]
_SINGLE, _WIDE, _ESCAPED = range(3)


@dataclass(eq=False, slots=True)
class Template:
    """Byte states that can be copied to many places. A block's first state is its entry."""

    shapes: NDArray[np.int32] | list[int]  # [state]
    targets: (
        NDArray[np.int32] | list[int]
    )  # [each state's slots in turn] -> a state of the template, or ~exit


@dataclass(slots=True)
class Plan:
    """The byte state of a vertex. With no decoder, its slots are its edges.

    Otherwise they are the `direct` edges, and then each decoder's entry states.
    """

    shape: int
    direct: tuple[int, ...]  # Positions among the vertex's edges.
    decoders: tuple[tuple[Template, tuple[int, ...], tuple[int, ...]], ...]  # With its exits and its entries.


class Speller(dict[tuple[int, ...], Plan]):
    """Maps the masks of a vertex's edges to its plan, and numbers the shapes that the plans use.

    A shape gives each byte a slot, from 1 up, or 0 if the byte leads nowhere.
    """

    def __init__(self, alphabet: Alphabet, budget: Budget) -> None:
        self._alphabet, self._budget = alphabet, budget
        self._templates: dict[tuple[Runs, ...], Template] = {}
        self._decoders: dict[tuple[object, ...], tuple[Decoder, Template]] = {}
        self._spellings: dict[int, _Spelling] = {}
        self._one_byte: dict[int, int] = {}  # Byte -> the shape that reads only it.
        self.shapes: dict[bytes, int] = {bytes(256): 0}

    def _shape(self, runs: Sequence[tuple[int, int, int]]) -> tuple[int, list[int]]:
        """The shape of a state with these edges, and the target of each slot."""
        row = bytearray(256)
        slots: dict[int, int] = {}
        for start, stop, target in runs:
            slot = slots.setdefault(target, len(slots) + 1)
            if stop - start == 1:
                row[start] = slot
            else:
                row[start:stop] = _BYTES[slot] * (stop - start)
        self._budget.spend(3 + len(runs) // 2)
        return self.shapes.setdefault(bytes(row), len(self.shapes)), list(slots)

    def _decoder(self, way: int, exits: list[_Spans]) -> tuple[Decoder, Template]:
        self._budget.spend(8 + sum(map(len, exits)) // 16)
        if (key := (way, *exits)) not in self._decoders:
            spans = sorted([(*span, number) for number, chars in enumerate(exits) for span in chars])
            self._budget.spend(6 * len(spans))
            decoder = (utf8_decoder if way == _WIDE else escape_decoder)(tuple(spans))
            self._decoders[key] = decoder, self._template(decoder)
        return self._decoders[key]

    def _template(self, decoder: Decoder) -> Template:
        self._budget.spend(4 + 8 * len(decoder.states))
        template = self._templates.get(decoder.states)
        if template is None:
            shapes, targets = [], []
            for runs in decoder.states:
                shape, slots = self._shape(runs)
                shapes.append(shape)
                targets += slots
            template = self._templates[decoder.states] = Template(shapes, targets)
        return template

    def _chain(self, data: bytes) -> Plan:
        """The plan for one character that has one spelling, as nearly every letter of a word does."""
        self._budget.spend(8)
        for byte in data:
            if byte not in self._one_byte:
                self._one_byte[byte] = self._shape([(byte, byte + 1, 0)])[0]
        first, *rest = map(self._one_byte.__getitem__, data)
        if not rest:
            return Plan(first, (), ())
        return Plan(first, (), ((Template(rest, [*range(1, len(rest)), ~0]), (0,), (0,)),))

    def __missing__(self, masks: tuple[int, ...]) -> Plan:
        if not masks or masks[-1] <= ASCII_BITS:
            plan = self[masks] = self._in_ascii(masks)
            return plan
        symbol = self._alphabet.only_symbol(masks[0]) if len(masks) == 1 else None
        if symbol is None or bisect_right(_MUST_ESCAPE, symbol - QUOTED) % 2:
            plan = self[masks] = self._plan(masks)
        else:
            plan = self[masks] = self._chain(chr(symbol % QUOTED).encode())
        return plan

    def _in_ascii(self, masks: tuple[int, ...]) -> Plan:
        """A mask's bits are then the bytes themselves, so the shape is a sum of integers."""
        self._budget.spend(3 + len(masks) // 2)
        row = sum(map(mul, map(_bits_as_bytes, masks), count(1))).to_bytes(256, "little")
        return Plan(self.shapes.setdefault(row, len(self.shapes)), (), ())

    def _plan(self, masks: tuple[int, ...]) -> Plan:
        for mask in masks:
            if mask not in self._spellings:
                symbols = self._alphabet.symbols(mask)
                self._budget.spend(4 + len(symbols) * self._alphabet.cost // 3)
                self._spellings[mask] = _spelling(symbols)
        spellings = [self._spellings[mask] for mask in masks]
        runs = [(start, stop, edge) for edge, ways in enumerate(spellings) for start, stop in ways[_SINGLE]]
        direct = tuple([edge for edge, ways in enumerate(spellings) if ways[_SINGLE]])
        decoders = []
        for way in _WIDE, _ESCAPED:
            if exits := tuple([edge for edge, ways in enumerate(spellings) if ways[way]]):
                decoder, template = self._decoder(way, [spellings[edge][way] for edge in exits])
                unused = len(spellings) + len(runs)
                labels: dict[int, int] = {}
                runs += [(a, b, labels.setdefault(to, unused + len(labels))) for a, b, to in decoder.entry]
                decoders.append((template, exits, tuple(labels)))
        if any(before[1] > after[0] for before, after in pairwise(sorted(runs))):
            raise AssertionError("One byte would stand both inside and outside a JSON string.")
        return Plan(self._shape(runs)[0], direct, tuple(decoders))


@lru_cache(maxsize=1024)
def _bits_as_bytes(mask: int) -> int:
    """The integer whose byte `n` is the mask's bit `n`."""
    return int("0".join(f"{mask:b}"), 16)


def _spelling(symbols: CharSet) -> _Spelling:
    """Inside a JSON string, a character that needs no escape has one only where the set does not tell it
    from its kind. Free text has every spelling, a key has one, and no vertex needs a large decoder."""
    if symbols[-1] <= 0x80:
        return tuple(charsets.spans(symbols)), (), ()
    if symbols[0] >= 0x80 and symbols[-1] <= QUOTED:
        return (), tuple(charsets.spans(symbols)), ()
    single, wide = charsets.intersection(symbols, (0, 0x80)), charsets.intersection(symbols, (0x80, QUOTED))
    inside = tuple([bound - QUOTED for bound in charsets.intersection(symbols, (QUOTED, 2 * QUOTED))])
    if inside:
        beyond = charsets.intersection(inside, _BEYOND_ASCII)
        single = charsets.union(single, charsets.intersection(inside, _PLAIN_ASCII))
        wide = charsets.union(wide, beyond)
        if inside != CHARACTERS:
            inside = charsets.intersection(inside, _MUST_ESCAPE) + (beyond if beyond == _BEYOND_ASCII else ())
    return tuple(charsets.spans(single)), tuple(charsets.spans(wide)), tuple(charsets.spans(inside))
