"""What Pydantic demands of numbers and strings beyond what its own JSON Schema says."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from tokendex.regex import PYTHON, RUST, with_inline_flags
from tokendex.schema.extensions import NOTE, NUMERAL, SPELT
from tokendex.schema.formats import DATE, IPV4, IPV6, LOCAL_TIME, OCTET

Core = Mapping[str, Any]  # A core schema, or a model's configuration.
Schema = dict[str, Any]

NUMBER_KEYWORDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
_BOUNDS = ("ge", "gt", "le", "lt")
_FLOAT_DIGITS = 15  # A numeral with no more survives being read as a float.
_DECIMAL_DIGITS = 24  # Leaves room in the 28 digits of a Decimal's division.
_ASCII = r"^[\t\n -~]*$"
_SPACE = r"\s\x1c-\x1f\x85"


def _whole(pattern: str) -> Schema:
    return {"pattern": f"^(?:{pattern})$"}


def _all(*demands: Schema) -> Schema:
    return {"allOf": parts} if (parts := [demand for demand in demands if demand]) else {}


def _exact_keywords(schema: Core) -> Schema:
    return {word: Decimal(str(schema[name])) for name, word in NUMBER_KEYWORDS.items() if name in schema}


def number(schema: Core, config: Core) -> Schema:
    """A numeral just inside an exclusive bound can round onto it, and a large one onto a non-multiple."""
    demands = [_exact_keywords(schema)]
    if schema["type"] == "float":
        for name, keyword, direction in ("gt", "minimum", math.inf), ("lt", "maximum", -math.inf):
            if schema.get(name) and math.isfinite(schema[name]):
                demands.append({keyword: math.nextafter(float(schema[name]), direction)})
        if step := schema.get("multiple_of"):
            most = 10**12 if (float(step) * 1024).is_integer() else 10**6
            note = f"a float with multiple_of stays within {most:,} of 0, where rounding cannot fail it"
            note += "; use a Decimal for larger values"
            demands.append({"minimum": -most, "maximum": most, NOTE: note})
    return _all(*demands)


def decimal(schema: Core) -> Schema:
    bounds = _exact_keywords(schema)
    digits, places = schema.get("max_digits"), schema.get("decimal_places")

    def numeral(most: int | None) -> Schema:
        if most is None:
            return bounds | ({} if places is None else {SPELT: rf"^[^.]*(?:\.\d{{0,{places}}})?$"})
        after = most if places is None else min(most, places)
        before = most if digits is None or places is None else min(most, digits - places)
        fraction = rf"(?:\.\d{{1,{after}}})" if after else "(?:)"
        if before <= 0:
            return bounds | {SPELT: f"^-?0{fraction}$", "not": {"const": 0}}  # Pydantic counts 0 as a digit.
        counted = rf"(?=(?:\.?\d){{1,{most}}}$)" if before + after > most else ""
        return bounds | {SPELT: rf"^-?(?:0|{counted}[1-9]\d{{0,{before - 1}}}){fraction}?$"}

    if not bounds and digits is None and places is None:
        return {"type": ["number", "string"], NUMERAL: {}}
    in_string = min(digits or _DECIMAL_DIGITS, _DECIMAL_DIGITS) if "multiple_of" in schema else digits
    as_number = numeral(min(digits or _FLOAT_DIGITS, _FLOAT_DIGITS))
    return {"type": ["number", "string"], NUMERAL: numeral(in_string), **as_number}


def string_setting(name: str, schema: Core, config: Core) -> Any:
    """A string's own setting, or else its model's."""
    return schema.get(name, config.get(f"str_{name}"))


def own_pattern(schema: Core, config: Core) -> str:
    """A string's pattern, marked with the dialect in which Pydantic reads it."""
    if isinstance(pattern := schema["pattern"], re.Pattern):
        return PYTHON + with_inline_flags(pattern)
    engine = schema.get("regex_engine", config.get("regex_engine"))
    return (PYTHON if engine == "python-re" else RUST) + str(pattern)


def _string(schema: Core, config: Core) -> Schema:
    demands = []
    for name, keyword in ("min_length", "minLength"), ("max_length", "maxLength"):
        if (amount := string_setting(name, schema, config)) is not None:
            demands.append({keyword: amount})
    if (demands or schema.get("pattern")) and string_setting("strip_whitespace", schema, config):
        demands.append(_whole(f"(?:[^{_SPACE}](?:[^]*[^{_SPACE}])?)?"))
    if schema.get("ascii_only"):
        demands.append({"pattern": _ASCII})
    return _all(*demands)


def _base64(last_two: str, *, ascii_only: bool) -> Schema:
    alphabet = string.ascii_uppercase + string.ascii_lowercase + string.digits + last_two

    def digit(clear: int) -> str:
        return (
            "[" + re.escape("".join(char for value, char in enumerate(alphabet) if not value & clear)) + "]"
        )

    first, second, third = (32, 8, 2) if ascii_only else (0, 0, 0)  # The bits that are a byte's highest.
    end = f"{digit(first)}(?:{digit(15)}==|{digit(second)}{digit(3)}=)"
    return _whole(f"(?:{digit(first)}{digit(second)}{digit(third)}{digit(0)})*(?:{end})?")


def _bytes(schema: Core, config: Core) -> Schema:
    encoding = config.get("val_json_bytes", "utf8")
    if encoding == "utf8":
        return {"pattern": _ASCII} if "max_length" in schema else {}
    note = {NOTE: "the least length of encoded bytes is not enforced"} if schema.get("min_length") else {}
    return note | (_whole("(?:[0-9a-f]{2})*") if encoding == "hex" else _base64("-_", ascii_only=False))


def _uuid(schema: Core, config: Core) -> Schema:
    version = schema.get("version")
    return {"format": "uuid"} | ({"pattern": f"^.{{14}}{version}.{{4}}[89abAB]"} if version else {})


_LABEL = "[a-z0-9](?:-?[a-z0-9])*"
_HOST = rf"(?=[a-z0-9.-]{{1,63}}(?![a-z0-9.-]))(?:{_LABEL}\.)*[a-z](?:-?[a-z0-9])*"
_URL_CHAR = "(?:[A-Za-z0-9._~!$&()*+,;=:@/?-]|%[0-9A-Fa-f]{2})"
_MAILBOX = "(?=[^@]{1,64}@)[A-Za-z0-9]+(?:[._+-][A-Za-z0-9]+)*"
_EMAIL = rf"{_MAILBOX}@(?=.{{1,63}}$)(?:{_LABEL}\.)+(?:[a-z]{{2,3}}|info)"


def url(schema: Core) -> Schema:
    schemes = schema.get("allowed_schemes") or ["http", "https", "ftp", "ws", "wss"]
    path = f"(?:/{_URL_CHAR}{{0,250}})?(?:#[A-Za-z0-9._=/-]{{0,40}})?"
    file_host = IPV4 if schema.get("host_required") else ""
    starts = [f"file://{file_host}/[A-Za-z0-9._/-]{{0,250}}"] if "file" in schemes else []
    if others := "|".join(re.escape(scheme) for scheme in schemes if scheme != "file"):
        starts.append(f"(?:{others})://(?:{_HOST}|{IPV4})(?::[1-9][0-9]{{0,3}})?{path}")
    result = {"type": "string", **_whole("|".join(starts))}
    if schema.get("max_length", math.inf) < 1000:
        result["maxLength"] = schema["max_length"] - 1  # Pydantic may add a slash.
    if not schema.get("allowed_schemes"):
        result[NOTE] = f"a URL has one of the schemes {', '.join(schemes)}; set allowed_schemes for others"
    return result


def _ordered(schema: Core, form: str) -> Schema:
    """Texts in ISO 8601 that lie within the bounds. With one offset, they sort as what they stand for."""
    demands = [{NOTE: "whether a date is past or future is not enforced"}] if "now_op" in schema else []
    for name in _BOUNDS:
        if (bound := schema.get(name)) is None:
            continue
        if isinstance(bound, datetime) and bound.tzinfo:
            bound = bound.astimezone(UTC)
        if not hasattr(bound, "isoformat") or (form == "time" and bound.utcoffset()):
            demands.append({NOTE: f"the bound {name}={bound} is not enforced"})
            continue
        text = bound.isoformat()
        if form == "date-time" and not isinstance(bound, datetime):
            text += "T00:00:00"
        text = text[: {"date": 10, "time": 8, "date-time": 19}[form]]
        pattern = "(?!)"  # What may follow the bound's whole seconds.
        if name == "le" or (name == "ge" and not getattr(bound, "microsecond", 0)):
            pattern = "" if name == "ge" else r"(?!\.)"
        for char in reversed(text):
            others = range(int(char) + 1, 10) if char.isdigit() and name[0] == "g" else range(0)
            others = range(int(char)) if char.isdigit() and name[0] == "l" else others
            pattern = "(?:" + "|".join([char + pattern, *map(str, others)]) + ")"
        demands.append({"pattern": f"^{pattern}"})
    return _all(*demands)


def moment(schema: Core) -> Schema:
    """A datetime or a time. One with bounds is written in UTC."""
    form, day = ("date-time", f"{DATE}T") if schema["type"] == "datetime" else ("time", "")
    zone, bounds = schema.get("tz_constraint"), _ordered(schema, form)
    if zone == "naive":
        return {"type": "string", **_whole(day + LOCAL_TIME), **bounds}
    note = {NOTE: "a fixed offset from UTC is not enforced"} if isinstance(zone, int) else {}
    if any(name in schema for name in _BOUNDS):
        return {"type": "string", **_whole(f"{day}{LOCAL_TIME}Z"), **bounds, **note}
    return {"type": "string", "format": form, **bounds, **note}


def duration(schema: Core) -> Schema:
    """One with bounds is written in seconds."""
    seconds = {NUMBER_KEYWORDS[name]: schema[name].total_seconds() for name in _BOUNDS if name in schema}
    if not seconds:
        return {"type": "string", "format": "duration", "not": {"pattern": r"\d{6}"}}
    if schema.get("strict"):
        return {**duration({}), NOTE: "the bounds of a strict timedelta are not enforced"}
    return {"type": "number", SPELT: r"^-?\d{1,9}(?:\.\d{1,3})?$", **seconds}


_V4_NETWORK = rf"{IPV4}/32|(?:{OCTET}\.){{3}}0/24|(?:{OCTET}\.){{2}}0\.0/16|{OCTET}\.0\.0\.0/8|0\.0\.0\.0/0"
_V6_NETWORK = "|".join([f"{IPV6}/128", *[f"(?:[0-9a-f]{{1,4}}:){{1,{n}}}:/{16 * n}" for n in range(1, 7)]])
_V4_INTERFACE = rf"{IPV4}(?:/(?:3[0-2]|[12]?\d))?"
_V6_INTERFACE = rf"{IPV6}(?:/(?:12[0-8]|1[01]\d|[1-9]?\d))?"
_PART = r"(?:0|[1-9]\d{0,14})"
_FORMATS = {
    "ipvanyaddress": f"{IPV4}|{IPV6}",
    "ipv4network": _V4_NETWORK,
    "ipv6network": _V6_NETWORK,
    "ipvanynetwork": f"{_V4_NETWORK}|{_V6_NETWORK}",
    "ipv4interface": _V4_INTERFACE,
    "ipv6interface": _V6_INTERFACE,
    "ipvanyinterface": f"{_V4_INTERFACE}|{_V6_INTERFACE}",
    "email": _EMAIL,
    "name-email": f"[A-Za-z]{{1,20}}(?: [A-Za-z]{{1,20}}){{0,2}} <{_EMAIL.replace('$)', '>)')}>",
}


def named_format(name: object, schema: Core) -> Schema:
    """The formats that Pydantic makes up for the types that it validates in Python."""
    if not schema["type"].startswith(("function-", "lax-or-strict")):
        return {}
    if name in ("base64", "base64url"):
        is_text = schema.get("schema", {}).get("type") != "bytes"
        return _base64("+/" if name == "base64" else "-_", ascii_only=is_text)
    if name == "fraction":
        return _fraction(schema, {})
    return _whole(_FORMATS[name]) if isinstance(name, str) and name in _FORMATS else {}


def _fraction(schema: Core, config: Core) -> Schema:
    note = (
        {NOTE: "the bounds of a Fraction are not enforced"} if any(name in schema for name in _BOUNDS) else {}
    )
    return note | _whole(rf"-?{_PART}(?:/[1-9]\d{{0,14}})?")


_REAL = rf"{_PART}(?:\.\d{{1,15}})?"
RULES: dict[str, Callable[[Core, Core], Schema]] = {
    "float": number,
    "str": _string,
    "bytes": _bytes,
    "uuid": _uuid,
    "fraction": _fraction,
    "date": lambda schema, _: _ordered(schema, "date"),
    "complex": lambda *_: _whole(f"-?{_REAL}(?:[+-]{_REAL}j|j)?"),
    "json": lambda *_: {NOTE: "that a string holds JSON is not enforced"},
    "is-instance": lambda *_: {NOTE: "an isinstance check is not enforced"},
}
