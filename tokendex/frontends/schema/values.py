"""JSON values as the translator holds them: a numeral with a point or an exponent is a `Decimal`."""

from collections.abc import Hashable, Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

# A set of types is a mask of these.
NULL, BOOLEAN, NUMBER, STRING, ARRAY, OBJECT = TYPES = (1, 2, 4, 8, 16, 32)
ANY_TYPE = sum(TYPES)
CONTAINERS = ARRAY | OBJECT

_TYPE_OF = {
    type(None): NULL,
    bool: BOOLEAN,
    int: NUMBER,
    Decimal: NUMBER,
    str: STRING,
    list: ARRAY,
    dict: OBJECT,
}
_MOST_EXPONENT = 1000

TYPE_NAMES = {
    "null": NULL,
    "boolean": BOOLEAN,
    "number": NUMBER,
    "integer": NUMBER,
    "string": STRING,
    "array": ARRAY,
    "object": OBJECT,
}


def type_of(value: object) -> int:
    return _TYPE_OF[type(value)]


def types_of(values: Iterable[object]) -> int:
    return sum(set(map(_TYPE_OF.__getitem__, set(map(type, values)))))


def identity(value: Any) -> Hashable:
    """Equal exactly when the values are: 1.0 is 1, true is not, and keys have no order."""
    if isinstance(value, list):
        return ARRAY, tuple(map(identity, value))
    if isinstance(value, dict):
        return OBJECT, frozenset(zip(value, map(identity, value.values()), strict=True))
    return (BOOLEAN, value) if isinstance(value, bool) else value


def is_number(value: object) -> bool:
    """Whether it is a number whose digits can be written out."""
    if isinstance(value, Decimal):
        return (
            value.is_finite() and max(abs(value.adjusted()), len(value.as_tuple().digits)) <= _MOST_EXPONENT
        )
    return type(value) is int and value.bit_length() <= 4 * _MOST_EXPONENT


def leaves(value: object) -> Iterator[object]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, list | dict):
            pending += value.values() if isinstance(value, dict) else value
        else:
            yield value


def with_integers_as(kind: type[int | Decimal], value: Any) -> Any:
    """The same value, with each whole number spelt as 1 (`int`) or as 1.0 (`Decimal`)."""
    if isinstance(value, list):
        return [with_integers_as(kind, item) for item in value]
    if isinstance(value, dict):
        return {key: with_integers_as(kind, member) for key, member in value.items()}
    return kind(value) if type_of(value) == NUMBER and value == int(value) else value


def decimal_places(number: Fraction) -> int:
    """How many digits follow the point of a number that was read from a numeral."""
    places, power = 0, 1
    while power % number.denominator:
        places, power = places + 1, power * 10
    return places


def digits(number: Fraction) -> tuple[str, str]:
    """The digits before and after the point, without the sign."""
    places = decimal_places(number)
    text = format(Decimal(int(abs(number) * 10**places)), "f").zfill(places + 1)
    return text[: len(text) - places], text[len(text) - places :]
