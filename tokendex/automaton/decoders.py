"""Small byte automata that read one character: in UTF-8, or as an escape of a JSON string."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from tokendex.automaton.charsets import QUOTED

# (first code point, last + 1, exit), ascending and disjoint.
Spans = tuple[tuple[int, int, int], ...]
# (first byte, last + 1, target). A target is a state of the decoder or, as ~exit, one of its exits.
Runs = tuple[tuple[int, int, int], ...]

# The first byte of the lead bytes, the code points under each, and those that this length may spell.
_UTF8_FORMS = ((0xC0, 1 << 6, 0x80, 0x800), (0xE0, 1 << 12, 0x800, 0x10000), (0xF0, 1 << 18, 0x10000, QUOTED))
_HEX_DIGITS = ((0, 10, ord("0")), (10, 16, ord("A")), (10, 16, ord("a")))
_SHORT_ESCAPES = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


@dataclass(frozen=True, eq=False, slots=True)
class Decoder:
    entry: Runs  # The edges that the state before the character gains.
    states: tuple[Runs, ...]


class _States(dict[Runs, int]):
    def add(self, runs: Iterable[tuple[int, int, int]]) -> int:
        return self.setdefault(tuple(runs), len(self))


def _clip(spans: Spans, start: int, stop: int) -> Spans:
    return tuple(
        [
            (a if a > start else start, b if b < stop else stop, to)
            for a, b, to in spans
            if a < stop and b > start
        ]
    )


def _digit_runs(states: _States, spans: Spans, base: int, size: int, radix: int) -> Runs:
    """Where each value of one digit leads, when value `d` stands for the `size` numbers from
    `base + d * size`. The spans hold targets here, and the first of them ends after `base`."""
    if size == 1:
        return tuple([(a - base, b - base, to) for a, b, to in _clip(spans, base, base + radix)])
    runs: list[tuple[int, int, int]] = []
    stops = [stop for _, stop, _ in spans]
    digit = position = 0
    while (position := bisect_right(stops, base + digit * size, position)) < len(spans):
        start, stop, _ = spans[position]
        digit = max(digit, (start - base) // size)
        if digit >= radix:
            break
        low = base + digit * size
        # Digits that lie wholly in one span share a state.
        following = min(radix, max(digit + 1, (stop - base) // size)) if start <= low else digit + 1
        inside = spans[position : bisect_right(stops, low + size - 1, position) + 1]
        target = states.add(_as_bytes(_digit_runs(states, inside, low, size // radix, radix), radix))
        if runs and runs[-1][1:] == (digit, target):
            digit = runs.pop()[0]
        runs.append((digit, following, target))
        digit = following
    return tuple(runs)


def _as_bytes(runs: Runs, radix: int) -> Runs:
    if radix == 64:
        return tuple([(0x80 + start, 0x80 + stop, target) for start, stop, target in runs])
    return tuple(
        (byte + start - low, byte + stop - low, target)
        for low, high, byte in _HEX_DIGITS
        for start, stop, target in _clip(runs, low, high)
    )


def _to_exits(spans: Spans) -> Spans:
    return tuple([(start, stop, ~exit_) for start, stop, exit_ in spans])


@lru_cache(maxsize=256)
def utf8_decoder(spans: Spans) -> Decoder:
    """Reads a character beyond ASCII."""
    states, spans = _States(), _to_exits(spans)
    entry = tuple(
        (lead + start, lead + stop, target)
        for lead, size, first, last in _UTF8_FORMS
        for start, stop, target in _digit_runs(states, _clip(spans, first, last), 0, size, 64)
    )
    return Decoder(entry, tuple(states))


@lru_cache(maxsize=256)
def escape_decoder(spans: Spans) -> Decoder:
    """Reads an escape. The spans hold all the code points from 0x10000 on, with one exit, or none of them."""
    states, spans = _States(), _to_exits(spans)

    def byte(char: str, target: int) -> tuple[int, int, int]:
        return ord(char), ord(char) + 1, target

    def four_digits(units: Spans) -> int:
        return states.add(_as_bytes(_digit_runs(states, units, 0, 1 << 12, 16), 16))

    units = _clip(spans, 0, 0x10000)
    for _, _, target in _clip(spans, 0x10000, QUOTED):
        low_surrogate = states.add([byte("u", four_digits(((0xDC00, 0xE000, target),)))])
        units = tuple(sorted([*units, (0xD800, 0xDC00, states.add([byte("\\", low_surrogate)]))]))
    letters = [byte("u", four_digits(units))]
    for letter, char in _SHORT_ESCAPES.items():
        letters += [byte(letter, target) for _, _, target in _clip(spans, ord(char), ord(char) + 1)]
    return Decoder((byte("\\", states.add(sorted(letters))),), tuple(states))
