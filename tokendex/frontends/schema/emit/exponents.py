"""Numerals in scientific notation, as `3e-05` and `1.5E+16`: one digit, not 0, comes before the point.

The numbers of an interval are at most three products of a range of mantissas and a range of powers. Each is
written as it stands, with no intersection, so a compile works out no automaton for it.
"""

from collections.abc import Iterator
from decimal import Decimal

from tokendex.frontends.expression import EMPTY, NOTHING, Builder, Expr
from tokendex.frontends.schema.emit.intervals import Intervals, intersection, mirrored

# A double makes 0 of a magnitude much below these powers of ten, and infinity of one much above.
LEAST_POWER, MOST_POWER = -324, 308
_POWER_DIGITS = 3
_ZERO = Decimal(0)

# The least and the most mantissa, as digits without a point or closing zeros, and the same of the powers.
# The most mantissa is None if there is none.
_Product = tuple[str, str | None, int, int]


def _significant(number: Decimal) -> str:
    return f"{number:e}".partition("e")[0].replace(".", "").rstrip("0")


def _products(low: Decimal, high: Decimal, powers: range) -> Iterator[_Product]:
    if high <= 0:
        return
    first, least = "1", powers[0]
    if low > 0 and low.adjusted() >= least:
        first, least = _significant(low), low.adjusted()
    last, most = (
        (_significant(high), high.adjusted()) if high.adjusted() <= powers[-1] else (None, powers[-1])
    )
    if least < most and first != "1":
        yield first, None, least, least
        first, least = "1", least + 1
    if least < most and last is not None:
        yield "1", last, most, most
        last, most = None, most - 1
    if least <= most:
        yield first, last, least, most


class Exponents:
    def __init__(self, builder: Builder, places: int, plane: int) -> None:
        """A mantissa has at most so many places after its point."""
        self._builder, self._places, self._plane = builder, places, plane
        self._zero, self._digit = self._digits(0, 0), self._digits(0, 9)
        self._point, self._minus, self._plus = [builder.symbol(plane + ord(char)) for char in ".-+"]
        self._letter = builder.chars([plane + ord(char) for char in "EFef"])
        self._known_products: dict[_Product, Expr] = {}
        self._known_mantissas: dict[tuple[int, str, str | None], Expr] = {}

    def numerals(self, values: Intervals, powers: range, test: Expr | None = None) -> Expr:
        """The test is what a mantissa must also match."""
        builder = self._builder
        options = [self._unsigned(values, powers, test)]
        options.append(builder.concat(self._minus, self._unsigned(mirrored(values), powers, test)))
        if 0 in powers and intersection(values, [(_ZERO, _ZERO)]):
            options.append(self._product(("", "", 0, 0)))
        return builder.choice(options)

    def _unsigned(self, values: Intervals, powers: range, test: Expr | None) -> Expr:
        builder, options = self._builder, []
        for low, high in values:
            for product in _products(low, high, powers):
                first, last, least, most = product
                builder.spend(20 + 3 * len(first + (last or "")))
                if test is None:
                    options.append(self._product(product))
                    continue
                passing = builder.intersection([self._mantissas(0, first, last), test])
                if not builder.is_empty(passing):
                    options.append(builder.concat(passing, self._powers(least, most)))
        return builder.choice(options)

    def _product(self, product: _Product) -> Expr:
        if product not in self._known_products:
            first, last, least, most = product
            mantissas = self._mantissas(0, first, last)
            self._known_products[product] = self._builder.concat(mantissas, self._powers(least, most))
        return self._known_products[product]

    def _digits(self, first: int, last: int) -> Expr:
        zero = self._plane + 0x30
        return self._builder.chars((zero + first, zero + last + 1))

    def _mantissas(self, read: int, low: str, high: str | None) -> Expr:
        """What may follow so many digits, given what is left of each bound that they have kept to."""
        if (key := (read, low, high)) not in self._known_mantissas:
            self._known_mantissas[key] = self._new_mantissas(read, low, high)
        return self._known_mantissas[key]

    def _new_mantissas(self, read: int, low: str, high: str | None) -> Expr:
        builder, room = self._builder, self._places + 1 - read
        if not room:
            return NOTHING if low else EMPTY
        if read and not low and not high:
            digit = self._digit if high is None else self._zero
            if read > 1:
                return builder.repeat(digit, 0, room)
            more = builder.repeat(digit, 1, room)
        else:
            first, last = int(low[:1] or 0), 9 if high is None else int(high[:1] or 0)
            lower, upper = low[1:], None if high is None else high[1:]
            runs = [(first, last, lower, upper)]
            if first < last:
                runs = [(first + bool(lower), last - (upper is not None), "", None)]
                runs += [(first, first, lower, None)] if lower else []
                runs += [(last, last, "", upper)] if upper is not None else []
            more = builder.choice(
                [
                    builder.concat(self._digits(start, end), self._mantissas(read + 1, least, most))
                    for start, end, least, most in runs
                    if start <= end
                ]
            )
        if read == 1:
            more = builder.concat(self._point, more)
        return builder.optional(more) if read and not low else more

    def _powers(self, least: int, most: int) -> Expr:
        builder, options = self._builder, []
        if most >= 0:
            options.append(builder.concat(builder.optional(self._plus), self._padded(max(least, 0), most)))
        if least <= 0:
            options.append(builder.concat(self._minus, self._padded(max(-most, 0), -least)))
        return builder.concat(self._letter, builder.choice(options))

    def _padded(self, least: int, most: int) -> Expr:
        """These integers, with or without zeros before them."""
        builder = self._builder
        if least == most:
            text = str(least)
            zeros = builder.repeat(self._zero, 0, _POWER_DIGITS - len(text))
            return builder.concat(zeros, builder.literal(text, bool(self._plane)))
        widths = [width for width in range(1, _POWER_DIGITS + 1) if least < 10**width]
        return builder.choice([self._fixed(least, min(most, 10**width - 1), width) for width in widths])

    def _fixed(self, least: int, most: int, width: int) -> Expr:
        builder, unit = self._builder, 10 ** (width - 1)
        if width == 1:
            return self._digits(least, most)
        (first, low), (last, high) = divmod(least, unit), divmod(most, unit)
        runs = [(first, last, low, high)]
        if first < last:
            runs = [(first + (low > 0), last - (high < unit - 1), 0, unit - 1)]
            runs += [(first, first, low, unit - 1)] if low else []
            runs += [(last, last, 0, high)] if high < unit - 1 else []
        return builder.choice(
            [
                builder.concat(self._digits(start, end), self._fixed(low, high, width - 1))
                for start, end, low, high in runs
                if start <= end
            ]
        )
