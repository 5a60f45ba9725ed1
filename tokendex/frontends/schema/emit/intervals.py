"""The numbers that satisfy a projection both by their exact value and once they are read as doubles."""

import math
import sys
from collections.abc import Iterable
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, Context, Decimal
from fractions import Fraction

from tokendex.frontends.schema.logic import Formula, Kind

Intervals = list[tuple[Decimal, Decimal]]  # Closed, in order, and apart.

_MOST = Decimal(repr(sys.float_info.max))
EVERY_DOUBLE = [(_MOST.copy_negate(), _MOST)]
_LARGEST_DOUBLE = int(sys.float_info.max)


def union(sets: Iterable[Intervals]) -> Intervals:
    joined: Intervals = []
    for low, high in sorted(span for intervals in sets for span in intervals):
        if joined and low <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], high)
        else:
            joined.append((low, high))
    return joined


def intersection(first: Intervals, second: Intervals) -> Intervals:
    common, i, j = [], 0, 0
    while i < len(first) and j < len(second):
        low, high = max(first[i][0], second[j][0]), min(first[i][1], second[j][1])
        if low <= high:
            common.append((low, high))
        i, j = (i + 1, j) if first[i][1] < second[j][1] else (i, j + 1)
    return common


def mirrored(intervals: Intervals) -> Intervals:
    return [(high.copy_negate(), low.copy_negate()) for low, high in reversed(intervals)]


class SafeValues:
    """The ends of its intervals have at most so many significant digits."""

    def __init__(self, digits: int) -> None:
        self._upward = Context(digits, ROUND_CEILING, MIN_EMIN, MAX_EMAX, traps=[])
        self._known: dict[Formula, Intervals] = {}

    def of(self, projection: Formula) -> Intervals:
        """An atom that is no matter of intervals, such as a multiple, leaves no value."""
        if projection not in self._known:
            self._known[projection] = self._values(projection)
        return self._known[projection]

    def _values(self, projection: Formula) -> Intervals:
        args = projection.args
        match projection.kind:
            case Kind.ALL:
                common = EVERY_DOUBLE
                for part in args:
                    common = intersection(common, self.of(part))
                return common
            case Kind.ANY:
                return union(map(self.of, args))
            case Kind.ABOVE:
                return self._above(*args)
            case Kind.BELOW:
                return self._below(*args)
            case Kind.ENUM:
                points = map(Fraction, projection.values.values())
                return union(intersection(self._above(at, False), self._below(at, False)) for at in points)
            case Kind.NOT if args[0].kind == Kind.ENUM:
                return self._between(sorted(map(Fraction, args[0].values.values())))
            case Kind.NOT if args[0].kind == Kind.INTEGER:
                return self._between([Fraction(-1), Fraction(0), Fraction(1)])[1:-1]
        return []

    def _between(self, points: list[Fraction]) -> Intervals:
        above = [EVERY_DOUBLE, *[self._above(point, True) for point in points]]
        below = [*[self._below(point, True) for point in points], EVERY_DOUBLE]
        return union(map(intersection, above, below))

    def _below(self, bound: Fraction, strict: bool) -> Intervals:
        return mirrored(self._above(-bound, strict))

    def _above(self, bound: Fraction, strict: bool) -> Intervals:
        numerator, denominator = bound.as_integer_ratio()
        if abs(numerator) > _LARGEST_DOUBLE * denominator:
            return EVERY_DOUBLE if numerator < 0 else []
        low, double = self._upward.divide(numerator, denominator), numerator / denominator
        # Rounding keeps the order of two doubles. But Python compares a double with an integer exactly.
        if strict or (denominator == 1 and double < numerator):
            low = max(low, self._upward.create_decimal(repr(math.nextafter(double, math.inf))))
        return [(low, _MOST)] if low <= _MOST else []
