"""The numerals whose values satisfy a projection on numbers.

Each atom becomes a test that is exact on numerals without an exponent, whatever it makes of other text. The
tests combine freely, and the result is cut down to well-formed numerals last. Numerals with an exponent are
written apart, from the intervals that the projection leaves.
"""

import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

from tokendex.concurrency import cached_property
from tokendex.frontends.expression import ANYTHING, NOTHING, Builder, CharSet, Expr, Template, charsets
from tokendex.frontends.schema.emit import intervals
from tokendex.frontends.schema.emit.exponents import LEAST_POWER, MOST_POWER, Exponents
from tokendex.frontends.schema.emit.syntax import search
from tokendex.frontends.schema.formats.utf8 import explored
from tokendex.frontends.schema.logic import Formula, Formulas, Kind, Notes, Origins, places_of, refusal
from tokendex.frontends.schema.values import NUMBER, decimal_places, digits

# Without max_digits. With two digits of exponent, such a numeral is neither 0 nor infinite as a double.
_LONGEST = 128
_LONGEST_INTEGER = 4299  # With a sign, the most that Python and Pydantic read.
_BOUNDS = (Kind.ABOVE, Kind.BELOW)
_FEW_REMAINDERS, _MOST_REMAINDERS = 1100, 10_000  # At one place, and over all places after the point.
_MOST_DIVIDING_STATES = 3000
_MOST_LISTED_MULTIPLES = 2000
_MOST_MANTISSA_PLACES = 40
_USUAL_SETS = {chars: charsets.of(chars) for chars in ("+-", "eE", "0.", "-0123456789")}
_MOST_MANTISSA_STATES = 3000  # Of the tests for multiples, over all powers of ten.
_POWERS = range(LEAST_POWER, MOST_POWER + 1)
_EXTREME_POWERS = range(LEAST_POWER, -99), range(100, MOST_POWER + 1)
_MOST_SHARED_ATOMS, _MOST_SHARED_BITS = 3, 64
_MOST_TEMPLATES = 12  # In one compile, which does not pay for them. Further numerals share their parts.


def _is_common(atom: Formula) -> bool:
    """Whether many schemas have it, and it is quick to write and needs no note."""
    if atom.kind not in _BOUNDS:
        return atom.kind == Kind.INTEGER
    numerator, denominator = atom.args[0].as_integer_ratio()
    return not (abs(numerator) | denominator) >> _MOST_SHARED_BITS


@lru_cache(maxsize=128)
def _template(atoms: tuple[tuple[int, tuple[Any, ...]], ...], plane: int) -> Template:
    """The numerals that satisfy all of these common atoms, each a kind with its arguments."""

    def build(builder: Builder) -> Expr:
        formulas = Formulas(builder.spend)
        projection = formulas.all([formulas.atom(kind, NUMBER, *args) for kind, args in atoms])
        return Numbers(builder, formulas, Notes(Origins(dict)), None, plane)._numerals(projection)

    return Template(build)


class Numbers:
    def __init__(
        self, builder: Builder, formulas: Formulas, notes: Notes, max_digits: int | None, plane: int = 0
    ) -> None:
        self._builder = builder
        self._formulas, self._notes = formulas, notes
        self._max_digits, self._plane = max_digits, plane
        self._tests: dict[Formula, Expr] = {}
        self._known: dict[Formula, Expr] = {}
        self._mantissa_places = min(max_digits or _MOST_MANTISSA_PLACES, _MOST_MANTISSA_PLACES)

    @cached_property
    def _digit(self) -> Expr:
        return self._digits(0, 9)

    @cached_property
    def _exponents(self) -> Exponents:
        return Exponents(self._builder, self._mantissa_places, self._plane)

    @cached_property
    def _safe_values(self) -> intervals.SafeValues:
        return intervals.SafeValues(1 + self._mantissa_places)

    def _set(self, chars: str) -> CharSet:
        return tuple(bound + self._plane for bound in _USUAL_SETS.get(chars) or charsets.of(chars))

    def _digits(self, first: int, last: int) -> Expr:
        zero = ord("0") + self._plane
        return self._builder.chars((zero + first, zero + last + 1) if first <= last else ())

    def _text(self, text: str) -> Expr:
        return self._builder.literal(text, quoted=bool(self._plane))

    def numerals(self, projection: Formula) -> Expr:
        if (numerals := self._known.get(projection)) is None:
            atoms = projection.operands(Kind.ALL)
            is_usual = len(atoms) <= _MOST_SHARED_ATOMS and all(map(_is_common, atoms))
            if is_usual and self._max_digits is None and len(self._known) < _MOST_TEMPLATES:
                template = _template(tuple([(atom.kind, atom.args) for atom in atoms]), self._plane)
                numerals = template.copy_into(self._builder)
            else:
                numerals = self._numerals(projection)
            self._known[projection] = numerals
        return numerals

    def _numerals(self, projection: Formula) -> Expr:
        builder, plain = self._builder, self._plain(projection)
        atoms = self._formulas.atoms(projection)
        if not all(atom.kind in _BOUNDS and not atom.args[0] for atom in atoms):
            return builder.choice([plain, *map(self._scientific, projection.operands(Kind.ANY))])
        # Only the sign counts, and no exponent changes that.
        signs = builder.optional(builder.chars(self._set("+-")))
        exponent = [builder.chars(self._set("eE")), signs, builder.repeat(self._digit, 1, 2)]
        values = self._safe_values.of(projection)
        extremes = [self._exponents.numerals(values, powers) for powers in _EXTREME_POWERS]
        return builder.choice(
            [builder.concat(plain, builder.optional(builder.sequence(exponent))), *extremes]
        )

    def _scientific(self, projection: Formula) -> Expr:
        builder, parts = self._builder, projection.operands(Kind.ALL)
        if any(part.kind == Kind.INTEGER for part in parts):
            return NOTHING
        steps = [part.args[0] for part in parts if part.kind == Kind.MULTIPLE]
        spellings = [self._test(part) for part in parts if part.kind == Kind.SPELT]
        others = self._formulas.all(part for part in parts if part.kind not in (Kind.MULTIPLE, Kind.SPELT))
        values = self._safe_values.of(others)
        numerals = (
            self._scientific_multiples(values, steps) if steps else self._exponents.numerals(values, _POWERS)
        )
        if spellings and builder.is_empty(numerals := builder.intersection([numerals, *spellings])):
            return NOTHING
        return numerals

    def _scientific_multiples(self, values: intervals.Intervals, steps: list[Fraction]) -> Expr:
        """Each negative power of ten has a test of its own. Before any other, the mantissa is a multiple.

        So a model that writes a place too many, as in 1.875 for cents, is not led on to 1.875e1.
        """
        places = max(map(decimal_places, steps))
        if math.prod(_split(step)[0] for step in steps) * (places**2 or 1) > _MOST_MANTISSA_STATES:
            return NOTHING

        def test(power: int) -> Expr:
            return self._builder.intersection([self._multiple(step * 10**-power) for step in steps])

        ranges = [range(power, power + 1) for power in range(-places, 0)]
        ranges += [range(MOST_POWER + 1)] if max(steps) < 10 else []
        return self._builder.choice(
            [self._exponents.numerals(values, each, test(each[0])) for each in ranges]
        )

    def _plain(self, projection: Formula) -> Expr:
        builder, parts = self._builder, projection.operands(Kind.ALL)
        whole, places = self._room(projection)
        tested = [part for part in parts if part.kind != Kind.INTEGER]
        is_integer = len(tested) < len(parts)
        if self._max_digits is not None:
            shapes = [self._shape(whole, 0 if is_integer else places)]
        elif not tested:
            return self._shape(_LONGEST_INTEGER, 0) if is_integer else self._shape(_LONGEST, _LONGEST)
        else:  # Beside tests, the core counts one length for free, but would unroll those of the two sides.
            longest = max(whole + places + 2, _LONGEST_INTEGER if is_integer else _LONGEST)
            length = builder.repeat(builder.any_character(self._plane), 0, longest)
            shapes = [length, self._shape(None, 0 if is_integer else None)]
        if not tested:
            return shapes[0]
        listed = partial(self._formulas.substitute, change=partial(self._listed_multiples, parts))
        tests = builder.intersection(map(self._test, map(listed, tested)))
        # The tests would take -0 for less than 0.
        minus_zero = builder.concat(self._text("-"), builder.repeat(builder.chars(self._set("0.")), 0, None))
        if not is_integer and builder.matches(tests, "0.0", bool(self._plane)):
            tests = builder.choice((tests, minus_zero))
        else:
            tests = builder.difference(tests, minus_zero)
        result = builder.intersection([*shapes, tests])
        return NOTHING if builder.is_empty(result) else result

    def _shape(self, whole: int | None, places: int | None) -> Expr:
        """The numerals with at most so many digits before and after the point."""
        builder = self._builder
        integer = builder.concat(self._digits(1, 9), builder.repeat(self._digit, 0, whole and whole - 1))
        fraction = builder.concat(self._text("."), builder.repeat(self._digit, 1, places))
        unsigned = [builder.choice((self._text("0"), integer)), builder.optional(fraction)]
        return builder.sequence([builder.optional(self._text("-")), *unsigned])

    def _room(self, projection: Formula) -> tuple[int, int]:
        """The digits before and after the point that max_digits allows, or that the projection needs."""
        whole = places = self._max_digits or 1
        atoms = [atom.args[0] if atom.kind == Kind.NOT else atom for atom in self._formulas.atoms(projection)]
        multiples = [atom for atom in atoms if atom.kind == Kind.MULTIPLE]
        factor = math.lcm(*[_split(atom.args[0])[0] for atom in multiples if not _is_costly(atom.args[0])])
        if self._max_digits and factor * whole > _MOST_DIVIDING_STATES:
            whole = min(whole, max(len(str(factor)) + 3, _MOST_DIVIDING_STATES // factor))
            self._notes.add(
                f"narrowed to {whole} digits before the point, unless a bound needs more; set a "
                "'minimum' or a 'maximum' that long, or use a rounder number",
                places_of(multiples),
            )
        stride = sum(math.ceil(atom.args[0]) for atom in multiples)  # The next multiple may be this far off.
        for atom in atoms:
            numbers, beyond = [], False
            if atom.kind == Kind.ENUM:
                numbers = list(map(Fraction, atom.values.values()))
            elif atom.kind in (*_BOUNDS, Kind.MULTIPLE):
                numbers, beyond = [atom.args[0]], atom.kind == Kind.MULTIPLE or atom.args[1]
            for number in numbers:
                self._formulas.spend(
                    10 + (number.numerator.bit_length() + number.denominator.bit_length()) // 2
                )
                outward = beyond and atom.kind != Kind.MULTIPLE and (number > 0) == (atom.kind == Kind.ABOVE)
                whole = max(whole, len(digits(abs(number) + outward + stride)[0]))
                places = max(places, decimal_places(number) + (beyond and atom.kind != Kind.MULTIPLE))
        return whole, places

    def _listed_multiples(self, parts: tuple[Formula, ...], atom: Formula) -> Formula:
        """In place of a step with too many remainders, the multiples nearest to 0 that the bounds leave."""
        if atom.kind != Kind.MULTIPLE or not _is_costly(atom.args[0]):
            return atom
        step, first = atom.args[0], -_MOST_LISTED_MULTIPLES // 2
        for part in parts:
            if part.kind == Kind.BELOW:
                first = min(first, math.floor(part.args[0] / step) - _MOST_LISTED_MULTIPLES + 1)
        first = max([first, *[math.ceil(part.args[0] / step) for part in parts if part.kind == Kind.ABOVE]])
        text = f"narrowed to the {_MOST_LISTED_MULTIPLES:,} multiples nearest to 0"
        self._notes.add(
            f"{text}; set bounds around those that you need, or use a rounder number", atom.places
        )
        modulus, shift = _split(step)
        counts = range(first, first + _MOST_LISTED_MULTIPLES)
        return self._formulas.enum([Decimal(f"{count * modulus}e{shift}") for count in counts])

    def _test(self, formula: Formula) -> Expr:
        if formula not in self._tests:
            self._formulas.spend(20)
            self._tests[formula] = self._new_test(formula)
        return self._tests[formula]

    def _new_test(self, formula: Formula) -> Expr:
        builder, args = self._builder, formula.args
        match formula.kind:
            case Kind.ALL:
                return builder.intersection(map(self._test, args))
            case Kind.ANY:
                return builder.choice(map(self._test, args))
            case Kind.NOT if args[0].kind == Kind.INTEGER:
                return builder.complement(self._multiple(Fraction(1)))
            case Kind.NOT if args[0].kind == Kind.MULTIPLE and _is_costly(args[0].args[0]):
                raise refusal(
                    args[0].places[0],
                    " with so many digits inside a 'not', a 'oneOf' or an 'if'",
                    "use a rounder number",
                )
            case Kind.NOT:
                return builder.complement(self._test(args[0]))
            case Kind.ABOVE:
                return self._above(args[0], args[1])
            case Kind.BELOW:
                return builder.complement(self._above(args[0], not args[1]))
            case Kind.ENUM:
                return builder.choice(self._equal(Fraction(value)) for value in formula.values.values())
            case Kind.INTEGER:
                return builder.repeat(builder.chars(self._set("-0123456789")), 0, None)
            case Kind.MULTIPLE:
                return self._multiple(args[0])
            case Kind.SPELT:
                return search(builder, args[0], formula.places[0], self._plane)
        return NOTHING

    def _zero_places(self) -> Expr:
        builder = self._builder
        return builder.optional(builder.concat(self._text("."), builder.repeat(self._text("0"), 0, None)))

    def _equal(self, number: Fraction) -> Expr:
        builder, (whole, fraction) = self._builder, digits(number)
        self._formulas.spend(25 + len(whole) + len(fraction))
        text = self._text(("-" if number < 0 else "") + whole + ("." + fraction if fraction else ""))
        return builder.concat(
            text, builder.repeat(self._text("0"), 0, None) if fraction else self._zero_places()
        )

    def _above(self, bound: Fraction, strict: bool) -> Expr:
        builder = self._builder
        if bound > 0 or (bound == 0 and strict):
            return self._magnitude_above(bound, strict)
        negative = builder.concat(self._text("-"), self._magnitude_above(-bound, not strict))
        return builder.complement(negative)

    def _magnitude_above(self, bound: Fraction, strict: bool) -> Expr:
        builder, (whole, fraction) = self._builder, digits(bound)

        def at_least(count: int) -> Expr:
            return builder.concat(builder.repeat(self._digit, count, count), ANYTHING)

        def compare(digit: str, if_equal: Expr, if_greater: Expr) -> Expr:
            greater = builder.concat(self._digits(int(digit) + 1, 9), if_greater)
            return builder.choice((builder.concat(self._text(digit), if_equal), greater))

        rest = ANYTHING
        if strict:
            rest = builder.sequence([builder.repeat(self._text("0"), 0, None), self._digits(1, 9), ANYTHING])
        for digit in reversed(fraction):
            rest = compare(digit, rest, ANYTHING)
        if fraction or strict:
            rest = builder.concat(self._text("."), rest)
        for count, digit in enumerate(reversed(whole)):
            rest = compare(digit, rest, at_least(count))
        return builder.choice((rest, at_least(len(whole) + 1)))

    def _multiple(self, step: Fraction) -> Expr:
        """With the step as modulus * 10**shift, a multiple's digits end in zeros, and the others divide."""
        builder, (modulus, shift) = self._builder, _split(step)
        self._formulas.spend(40 * modulus * (1 + max(0, -shift)))
        sign, zero = builder.optional(self._text("-")), self._text("0")
        if shift >= 0:
            multiple = builder.concat(self._dividing(modulus, 0), builder.repeat(zero, shift, shift))
            return builder.sequence([sign, builder.choice((zero, multiple)), self._zero_places()])
        return builder.concat(sign, self._dividing(modulus, -shift))

    def _dividing(self, modulus: int, places: int) -> Expr:
        """Unsigned numerals that the modulus divides once their point has moved right by the places."""
        if modulus == 1 and not places:
            return self._builder.repeat(self._digit, 0, None)

        def moves(state: tuple[int, int, bool]) -> Iterator[tuple[str, tuple[int, int, bool]]]:
            # The count of places read (-1 before the point), the remainder times ten, and whether the
            # numeral may end. So remainders that no further digit tells apart are one state.
            read, carried, divides = state
            if read < 0 < places:
                yield ".", (0, carried, divides)
            if read == places:
                yield "0", (read, 0, divides)
                return
            read += read >= 0
            for digit in range(10):
                ends = (carried + digit) * 10 ** (places - max(read, 0)) % modulus == 0
                if read < places or ends:
                    yield str(digit), (read, (carried + digit) * 10 % modulus, ends)

        return explored((-1, 0, True), moves, lambda state: state[2]).build(self._builder, self._plane)


def _is_costly(step: Fraction) -> bool:
    """Whether the test for its multiples has too many states."""
    modulus, shift = _split(step)
    return modulus > _FEW_REMAINDERS and modulus * (1 + max(0, -shift)) > _MOST_REMAINDERS


def _split(step: Fraction) -> tuple[int, int]:
    """A modulus that ten does not divide, and the power of ten that makes the step of it."""
    whole, fraction = digits(step)
    significant = (whole + fraction).rstrip("0")
    shift = len(whole) - len(significant)
    return int(step / Fraction(10) ** shift), shift
