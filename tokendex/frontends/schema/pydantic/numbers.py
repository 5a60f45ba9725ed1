"""What Pydantic takes for a float, a Decimal, a Fraction and a complex number."""

import math
from decimal import Decimal
from fractions import Fraction

from pydantic_core import SchemaValidator

from tokendex.frontends.schema.keywords import NOTE, NUMERAL, SPELT
from tokendex.frontends.schema.pydantic.keywords import (
    BOUNDS,
    NUMBER_KEYWORDS,
    Core,
    Schema,
    all_of,
    any_of,
    either,
    setting,
    whole,
)

_FLOAT_DIGITS = 15  # A numeral with no more survives being read as a float.
_QUOTIENT_DIGITS = 28  # What a Decimal's division holds.
_SAFE_MULTIPLE = 4_000_000  # Up to here, rounding stays within Pydantic's tolerance of 1e-9.
_MOST_EXPONENTS = 40  # That are spelt out on each side of 0.
_UNSIGNED = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,6})?"
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def _exact_keywords(schema: Core) -> Schema:
    return {word: Decimal(str(schema[name])) for name, word in NUMBER_KEYWORDS.items() if name in schema}


def _valid(texts: tuple[str, ...], schema: Core, config: Core) -> list[str]:
    """Those of the strings that the type takes."""
    own = {
        name: schema[name]
        for name in ("type", *NUMBER_KEYWORDS, "max_digits", "decimal_places")
        if name in schema
    }
    if (is_allowed := setting("allow_inf_nan", schema, config)) is not None:
        own["allow_inf_nan"] = is_allowed
    validator = SchemaValidator(own)
    return [text for text in texts if validator.isinstance_python(text)]


def not_finite(schema: Core, config: Core) -> list[str]:
    """The strings for a float that is not finite, where the model dumps it as one and reads that back."""
    if config.get("ser_json_inf_nan") != "strings" or setting("strict", schema, config):
        return []
    return _valid(_NOT_FINITE, schema, config)


def not_finite_keys(schema: Core, config: Core) -> list[str]:
    return _valid(("nan", "inf", "-inf", *_NOT_FINITE), schema, config)


def number(schema: Core, config: Core) -> Schema:
    """A numeral just inside an exclusive bound can round onto it, and a large one onto a non-multiple."""
    demands = [_exact_keywords(schema)]
    if schema["type"] == "float":
        for name, keyword, direction in ("gt", "minimum", math.inf), ("lt", "maximum", -math.inf):
            if schema.get(name) and math.isfinite(schema[name]):
                demands.append({keyword: math.nextafter(float(schema[name]), direction)})
        if step := schema.get("multiple_of"):
            demands.append(_float_multiple(Fraction(str(step)), schema))
    return all_of(*demands)


def _float_multiple(step: Fraction, schema: Core) -> Schema:
    if step.denominator.bit_count() == 1:  # A double holds the step exactly.
        most = 2**53 // step.denominator
        return {} if step.numerator.bit_count() == 1 else {"minimum": -most, "maximum": most}
    low, high = schema.get("ge", schema.get("gt", -math.inf)), schema.get("le", schema.get("lt", math.inf))
    if max(-low, high) <= _SAFE_MULTIPLE:
        return {}
    return {
        NOTE: f"beyond {_SAFE_MULTIPLE:,}, Pydantic's rounding can fail a float that is an exact multiple; "
        "set bounds, or use a Decimal"
    }


def _digit_spellings(digits: int | None, places: int | None) -> str:
    """The numerals within `max_digits` and `decimal_places`. Zeros at the end of a fraction do not count."""

    def fraction(most: int) -> str:
        return rf"(?:\.\d{{1,{most}}}0*)?" if most > 0 else r"(?:\.0+)?"

    def powers(sign: str, pattern: str) -> str:
        return f"[eE]{sign}0{{0,2}}{pattern}"

    if digits is None:
        assert places is not None
        after, before, plain = places, _MOST_EXPONENTS, rf"\d+{fraction(places)}"
    else:
        after, before = (digits, digits) if places is None else (min(places, digits), digits - places)
        counted = rf"(?=(?:\.?\d){{1,{digits}}}(?:\.?0)*$)" if places is None else ""
        plain = rf"0{fraction(after)}"
        plain += rf"|{counted}[1-9]\d{{0,{before - 1}}}{fraction(after)}" if before > 0 else ""
    # A mantissa has no more places than the value may. So 1.875 for a price is not led on to 1.875E+1.
    scaled = [
        f"[1-9]{fraction(after - power)}{powers('-', str(power))}"
        for power in range(1, min(after, _MOST_EXPONENTS) + 1)
    ]
    if before > 0:
        mantissa = after if digits is None else min(after, digits - 1)
        upward = either(map(str, range(min(before, _MOST_EXPONENTS))))
        scaled.append(f"[1-9]{fraction(mantissa)}{powers('[+]?', upward)}")
    return f"^-?{either([plain, *scaled])}$"


def _as_float(keyword: str, bound: Decimal) -> Schema:
    """The bound for a JSON number, which Pydantic rounds to a float before it makes a Decimal of it."""
    side = 1 if keyword.endswith("inimum") else -1
    if not bound or not math.isfinite(edge := float(bound)):
        return {keyword: bound}
    while (Decimal(repr(edge)) - bound) * side < 0 or (keyword[0] == "e" and Decimal(repr(edge)) == bound):
        edge = math.nextafter(edge, side * math.inf)
    return {"minimum" if side > 0 else "maximum": edge}


def decimal(schema: Core, config: Core) -> Schema:
    exact = _exact_keywords(schema)
    digits, places = schema.get("max_digits"), schema.get("decimal_places")
    texts = _valid(_NOT_FINITE, schema, config) if setting("allow_inf_nan", schema, config) else []
    strings = [{"enum": texts}] if texts else []
    if not exact and digits is None and places is None:
        return {"type": ["number", "string"], **any_of(whole(f"[+-]?{_UNSIGNED}"), *strings)}

    both: list[Schema] = (
        [] if digits is None and places is None else [{SPELT: _digit_spellings(digits, places)}]
    )
    if digits is not None and places is not None and digits <= places:
        both.append({"not": {"const": 0}})  # Pydantic counts 0 as a digit before the point, but not 0.0.
    zeros = {"0.0": r"-?0(?:\.0+|E-[1-9]\d?)", "0E+99": r"-?0E\+\d\d?"}
    strings += [whole(zeros[zero]) for zero in _valid(tuple(zeros), schema, config)]
    rounded: list[Schema] = []
    if step := exact.get("multipleOf"):
        most = step.scaleb(_QUOTIENT_DIGITS - len(step.as_tuple().digits))
        both.append({"exclusiveMinimum": -most, "exclusiveMaximum": most})
        rounded.append({SPELT: rf"^-?(?:\d+|[0.]*(?:\.?\d){{1,{_FLOAT_DIGITS}}}[0.]*(?:[eE].*)?)$"})
    elif digits is None or digits > _FLOAT_DIGITS:
        rounded += [_as_float(*each) for each in exact.items()]
        if digits is not None:
            most = Decimal(10) ** (digits - (places or 0))
            rounded += _as_float("exclusiveMinimum", -most), _as_float("exclusiveMaximum", most)
    numeral = all_of(exact, *both)
    return any_of(
        {"type": "number", "allOf": [numeral, *rounded]},
        {"type": "string", **any_of({NUMERAL: numeral}, *strings)},
    )


def fraction(schema: Core, config: Core) -> Schema:
    """No pattern compares a quotient with a bound, unless that is 0."""
    demands = [whole(r"[+-]?\d{1,400}(?:/[1-9]\d{0,399}|\.\d{1,400})?")]
    signs = {"ge": "^[^-]", "gt": r"^\+?[0.]*[1-9]", "le": "^(?:-|0$)", "lt": "^-[0.]*[1-9]"}
    for name in BOUNDS:
        if name in schema:
            note = {NOTE: f"the bound {name}={schema[name]} of a Fraction is not enforced on a string"}
            demands.append(note if schema[name] else {"pattern": signs[name]})
    return all_of(*demands)


def complex_number(schema: Core, config: Core) -> Schema:
    part = f"(?:{_UNSIGNED}|inf|NaN|nan)"
    text = f"[+-]?(?:{part}|(?:{part}[+-])?{part}?[jJ])"
    return whole(rf"{text}|\({text}\)")
