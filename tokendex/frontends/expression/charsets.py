"""Sets of symbols, as sorted bounds: `(48, 58, 97, 123)` is `[0-9a-z]`, each upper bound left out.

There are two planes of symbols. A code point stands for its own UTF-8. `QUOTED + code point` stands for
that character inside a JSON string, however it is spelt there. So lengths, patterns and differences act on
decoded strings, and escapes appear only when the core reads bytes.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

CharSet = tuple[int, ...]

QUOTED = 0x110000
CHARACTERS: CharSet = (0, 0xD800, 0xE000, QUOTED)  # Surrogates have no UTF-8.


def spans(chars: CharSet) -> Iterator[tuple[int, int]]:
    return zip(chars[::2], chars[1::2], strict=True)


def from_spans(ranges: Iterable[tuple[int, int]]) -> CharSet:
    """The set that holds each `range(start, stop)`."""
    bounds: list[int] = []
    for start, stop in sorted(ranges):
        if bounds and start <= bounds[-1]:
            bounds[-1] = max(bounds[-1], stop)
        else:
            bounds += (start, stop)
    return tuple(bounds)


def of(text: Iterable[str]) -> CharSet:
    return from_spans((code, code + 1) for code in map(ord, text))


def between(first: str, last: str) -> CharSet:
    return (ord(first), ord(last) + 1)


def union(*sets: CharSet) -> CharSet:
    return from_spans(span for chars in sets for span in spans(chars))


def intersection(chars: CharSet, windows: CharSet) -> CharSet:
    bounds: list[int] = []
    for start, stop in spans(windows):
        first, last = bisect_right(chars, start), bisect_left(chars, stop)
        bounds += (start,) * (first % 2) + chars[first:last] + (stop,) * (last % 2)
    return tuple(bounds)


def complement(chars: CharSet) -> CharSet:
    """The other code points."""
    return tuple(sorted(set(chars) ^ {0, QUOTED}))


def difference(chars: CharSet, removed: CharSet) -> CharSet:
    return intersection(chars, complement(removed))


def quoted(chars: CharSet) -> CharSet:
    """The same characters, inside a JSON string."""
    return tuple(bound + QUOTED for bound in chars)
