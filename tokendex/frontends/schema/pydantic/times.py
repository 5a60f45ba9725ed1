"""What Pydantic takes for a date, a time, a datetime and a timedelta.

Values and bounds are counted in microseconds here, so every bound is an inclusive one.
"""

import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter

from tokendex.frontends.schema.keywords import NOTE
from tokendex.frontends.schema.pydantic.keywords import (
    BOUNDS,
    Core,
    Schema,
    all_of,
    any_of,
    digits_from,
    either,
    integers_from,
    setting,
    type_format,
    whole,
)

_TICK = timedelta(microseconds=1)
_SECOND = 10**6
_MINUTE, _HOUR, _DAY = 60 * _SECOND, 3600 * _SECOND, 86400 * _SECOND
_EPOCH = datetime(1970, 1, 1)
_FIRST, _LAST = (datetime.min - _EPOCH) // _TICK, (datetime.max - _EPOCH) // _TICK
_RANGES = {
    "date": (_FIRST, _LAST),
    "datetime": (_FIRST, _LAST),
    "time": (0, _DAY - 1),
    "timedelta": (timedelta.min // _TICK, timedelta.max // _TICK),
}
_TYPES = {"date": date, "datetime": datetime, "time": time, "timedelta": timedelta}
_WATERSHED = 2 * 10**10  # Pydantic takes a larger timestamp for milliseconds.
_SEPARATORS = {"T": "[Tt _]", ".": "[.,]"}
# The offsets from UTC that some place keeps, in minutes.
_OFFSETS = (*range(-720, 841, 60), -570, -210, -150, 210, 270, 330, 345, 390, 525, 570, 630, 765, 825)
_UNITS = {
    "Y": 365 * _DAY,
    "M": 30 * _DAY,
    "W": 7 * _DAY,
    "D": _DAY,
    "T": 0,
    "H": _HOUR,
    "m": _MINUTE,
    "S": _SECOND,
}


def _reading(value: Any) -> int:
    """What its own clock shows, since 1970 or since midnight."""
    if isinstance(value, timedelta):
        return value // _TICK
    if isinstance(value, time):
        value = datetime.combine(_EPOCH, value)
    elif not isinstance(value, datetime):
        value = datetime.combine(value, time())
    return int((value.replace(tzinfo=None) - _EPOCH) // _TICK)


def _bounds(schema: Core) -> list[tuple[bool, int, int | None]]:
    """Whether each is a lower one, its reading, and its offset from UTC."""
    bounds, step = [], _DAY if schema["type"] == "date" else 1
    for name in filter(schema.__contains__, BOUNDS):
        if not isinstance(value := schema[name], kind := _TYPES[schema["type"]]):
            value = TypeAdapter(kind).validate_python(value)
        offset = value.utcoffset() if isinstance(value, datetime | time) else None
        reading = _reading(value) + {"gt": step, "lt": -step}.get(name, 0)
        bounds.append((name[0] == "g", reading, None if offset is None else offset // _TICK))
    return bounds


def _within(kind: str, is_lower: bool, reading: int) -> str:
    """An assertion at the start of a text, that what it shows is on the right side of the bound."""
    first, last = _RANGES[kind]
    reading += 0 if is_lower else _DAY if kind == "date" else 1
    later = "" if reading <= first else "[]"
    if first < reading <= last:
        text = (_EPOCH + reading * _TICK).isoformat(timespec="microseconds")
        later = digits_from(text[11:] if kind == "time" else text, _SEPARATORS)
    return f"(?={later})" if is_lower else f"(?!{later})"


def _bound(kind: str, is_lower: bool, reading: int, offset: int | None) -> Schema:
    """Pydantic compares instants if both sides have a zone, and what the clocks show if not."""
    if offset is None:
        return {"pattern": f"^{_within(kind, is_lower, reading)}"}
    clock = "[^Zz+-]*" if kind == "time" else ".{10}[^Zz+-]*"
    # A day inside the bound, every offset will do. Nearer to it, each needs a test of its own.
    far = reading - offset + (_DAY if is_lower else -_DAY)
    options = [f"{_within(kind, is_lower, far)}{clock}[Zz+-]", f"{_within(kind, is_lower, reading)}{clock}$"]
    for minutes in dict.fromkeys([*_OFFSETS, int(offset / _MINUTE)]):
        zone = "[{}]{:02}:?{:02}".format("+" if minutes > 0 else "-", *divmod(abs(minutes), 60))
        within = _within(kind, is_lower, reading - offset + minutes * _MINUTE)
        options.append(within + clock + (zone if minutes else "(?:[Zz]|[+-]00:?00)"))
    return {"pattern": f"^{either(options)}"}


def _numbers(schema: Core, config: Core) -> list[Schema]:
    """The timestamps within the bounds. Pydantic reads a time and a timedelta in seconds."""
    kind, (low, high) = schema["type"], _RANGES[schema["type"]]
    for is_lower, reading, offset in _bounds(schema):
        instant = reading - (offset or 0)
        low, high = (max(low, instant), high) if is_lower else (low, min(high, instant))
    unit = config.get("val_temporal_unit", "infer") if kind.startswith("date") else "seconds"
    choices = []
    for name, size in ("seconds", _SECOND), ("milliseconds", _SECOND // 1000):
        if unit in (name, "infer"):
            demands: list[Schema] = [
                {"minimum": _double(low, size, math.inf), "maximum": _double(high, size, -math.inf)}
            ]
            if unit == "infer":
                small = {"minimum": -_WATERSHED, "maximum": _WATERSHED}
                large = any_of({"maximum": -_WATERSHED - 1}, {"minimum": _WATERSHED + 1})
                demands.append(small if name == "seconds" else large)
            if kind == "date":
                demands.append({"multipleOf": _DAY // size})
            choices.append({"type": "number", "allOf": demands})
    return choices


def _double(ticks: int, size: int, inward: float) -> float:
    """The nearest one that is not outside the bound."""
    is_outside = (Decimal(repr(ticks / size)) * size).compare(ticks) == (-1 if inward > 0 else 1)
    return math.nextafter(ticks / size, inward) if is_outside else ticks / size


def temporal(schema: Core, config: Core) -> Schema:
    kind, zone = schema["type"], schema.get("tz_constraint")
    is_strict = setting("strict", schema, config)
    is_numeric = config.get("ser_json_temporal", "iso8601") != "iso8601"
    if kind == "timedelta":
        text = _duration(schema)
        is_numeric |= config.get("ser_json_timedelta") == "float" or bool(_bounds(schema))
    else:
        demands = [{"format": "date"} if kind == "date" else type_format(kind)]
        demands += [_bound(kind, *bound) for bound in _bounds(schema)]
        day = "" if kind == "time" else ".{10}"
        if zone is not None:
            demands.append({"pattern": f"^{day}[^Zz+-]*$" if zone == "naive" else f"^{day}.*[Zz+-]"})
        if kind == "datetime" and is_strict:
            demands.append({"pattern": f"^{day}."})
        text = all_of(*demands)
    numbers = _numbers(schema, config) if is_numeric and not is_strict and zone != "naive" else []
    result = any_of({"type": "string", **text}, *numbers)
    if "now_op" in schema:
        result[NOTE] = "whether a date is past or future is not enforced"
    elif isinstance(zone, int):
        result[NOTE] = "a fixed offset from UTC is not enforced"
    return result


def _longer(ticks: int, units: str = "".join(_UNITS)) -> str:
    """How the durations start that last at least so long, from the first of these units on.

    It misses none in which each count but the first stays below the unit before it.
    """
    if ticks <= 0 or not units:
        return "" if ticks <= 0 else "[]"
    if units[0] == "T":
        return f"T{_longer(ticks, units[1:])}"
    letter, size = units[0].upper(), _UNITS[units[0]]
    count, rest = divmod(ticks, size)
    options = [rf"{integers_from(count + bool(rest))}(?:\.\d+)?{letter}"]
    millionths = -(-rest * 10**6 // size)
    if 0 < millionths < 10**6:
        options.append(rf"0*{count}\.{digits_from(f'{millionths:06}')}\d*{letter}")
    if not count:
        options.append(f"(?:0+{letter})?{_longer(ticks, units[1:])}")
    else:
        options += [f"0*{count}{letter}{_longer(rest, units[1:])}"] if rest else []
        options.append(_longer(ticks, units[1:]))
    return either(options)


def _carried() -> str:
    """The durations in which each count but the first stays below the unit before it."""
    part, sixty = r"(?:\.\d{1,6})?", r"[0-5]?\d"
    seconds = f"(?:{sixty}{part}S)?"
    minutes = f"(?:{sixty}{part}M)?{seconds}"
    hours = rf"(?:T(?:(?:[01]?\d|2[0-3]){part}H)?{minutes})?"
    first = rf"\d+{part}"
    days = r"Y(?:(?:[0-2]?\d?\d|3[0-5]\d|36[0-4])D)?|M(?:[0-2]?\dD)?|W(?:[0-6]D)?|D"
    return f"{first}(?:{days}){hours}|T{first}(?:H{minutes}|M{seconds}|S)"


def _duration(schema: Core) -> Schema:
    """One with bounds is written in ISO 8601."""
    demands = [type_format("timedelta")]
    for is_lower, ticks, _ in _bounds(schema):
        toward, away = (r"\+?", "-") if is_lower else ("-", r"\+?")
        if (ticks := ticks if is_lower else -ticks) > 0:
            demands.append({"pattern": f"^{toward}P{_longer(ticks)}"})
        else:
            shorter = f"|{away}P(?!{_longer(1 - ticks)})(?:{_carried()})"
            # To Pydantic, -PT0S is less than 0.
            demands.append(whole(f"{toward}P.*{shorter if ticks or not is_lower else ''}"))
    return all_of(*demands)
