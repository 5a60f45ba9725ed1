"""What Pydantic takes for text, for bytes, and for the types that it reads from a string in Python."""

import re
import zoneinfo
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from pydantic import ByteSize

from tokendex.frontends.regex import PYTHON, RUST, with_inline_flags
from tokendex.frontends.schema.formats.utf8 import MOST_COUNTED_BYTES
from tokendex.frontends.schema.keywords import BYTES
from tokendex.frontends.schema.pydantic.addresses import ADDRESSES
from tokendex.frontends.schema.pydantic.keywords import (
    ASCII,
    Core,
    Schema,
    all_of,
    alternatives,
    any_of,
    either,
    type_format,
    whole,
)
from tokendex.frontends.schema.pydantic.numbers import fraction

_SPACE = r"\s\x1c-\x1f\x85"
_BASE64_ENDS = {"base64": "+/", "base64url": "-_"}


def string_setting(name: str, schema: Core, config: Core) -> Any:
    """A string's own setting, or else its model's."""
    return schema.get(name, config.get(f"str_{name}"))


def changes_text(schema: Core, config: Core) -> bool:
    return any(string_setting(name, schema, config) for name in ("strip_whitespace", "to_lower", "to_upper"))


def own_pattern(schema: Core, config: Core) -> str:
    """A string's pattern, marked with the dialect in which Pydantic reads it."""
    if isinstance(pattern := schema["pattern"], re.Pattern):
        return PYTHON + with_inline_flags(pattern)
    engine = schema.get("regex_engine", config.get("regex_engine"))
    return (PYTHON if engine == "python-re" else RUST) + str(pattern)


def text(schema: Core, config: Core) -> Schema:
    demands = []
    for name, keyword in ("min_length", "minLength"), ("max_length", "maxLength"):
        if (amount := string_setting(name, schema, config)) is not None:
            demands.append({keyword: amount})
    if (demands or schema.get("pattern")) and string_setting("strip_whitespace", schema, config):
        demands.append(whole(f"(?:[^{_SPACE}](?:[^]*[^{_SPACE}])?)?"))
    if schema.get("ascii_only"):
        demands.append(ASCII)
    return all_of(*demands)


def _base64(last_two: str) -> str:
    alphabet = ascii_uppercase + ascii_lowercase + digits + last_two
    digit = f"[A-Za-z0-9{last_two[::-1]}]"
    return f"(?:{digit}{{4}})*(?:{digit}[{alphabet[::16]}]==|{digit}{{2}}[{alphabet[::4]}]=)?"


def _lengths(least: int, most: int | None) -> Schema:
    return {"minLength": least} | ({} if most is None else {"maxLength": most})


def byte_count(encoding: str, least: int, most: int | None) -> Schema:
    """The strings that stand for so many bytes."""
    if not least and most is None:
        return {}
    if encoding == "hex":
        return _lengths(2 * least, most and 2 * most)
    if encoding == "utf8":
        if max(least, most or 0) <= MOST_COUNTED_BYTES:
            return {BYTES: [least, most]}
        return any_of(ASCII | _lengths(least, most), _lengths(least, most and most // 4))
    return any_of(
        *[
            whole(f"[^=]*={{{padding}}}")
            | _lengths(4 * -(-(least + padding) // 3), None if most is None else 4 * ((most + padding) // 3))
            for padding in range(3)
        ]
    )


def binary(schema: Core, config: Core) -> Schema:
    encoding = config.get("val_json_bytes", "utf8")
    spellings = {"hex": "(?:[0-9A-Fa-f]{2})*", "base64": "|".join(map(_base64, _BASE64_ENDS.values()))}
    count = byte_count(encoding, schema.get("min_length", 0), schema.get("max_length"))
    return {"type": "string", **all_of(whole(spellings[encoding]) if encoding in spellings else {}, count)}


def encoding_of(schema: Core, config: Core) -> str | None:
    """How a string stands for the bytes that a validator is given, if it is given bytes."""
    is_bytes = all(each["type"] == "bytes" for each in alternatives(schema))
    return str(config.get("val_json_bytes", "utf8")) if is_bytes else None


def uuid(schema: Core, config: Core) -> Schema:
    version = schema.get("version")
    third, fourth = (f"{version}H{{3}}", "[89abAB]H{3}") if version else ("H{4}", "H{4}")
    groups = [group.replace("H", "[0-9A-Fa-f]") for group in ("H{8}", "H{4}", third, fourth, "H{12}")]
    return {"type": "string", **whole(f"(?:urn:uuid:)?{'-'.join(groups)}|{''.join(groups)}")}


def read_in_python(schema: Core, result: Schema) -> Schema:
    """The demand on a type that one of Pydantic's own functions validates. It replaces the type's format."""
    if not schema["type"].startswith(("function-", "lax-or-strict")):
        return {}
    owner = getattr(schema.get("function", {}).get("function"), "__self__", None)
    if isinstance(owner, type) and issubclass(owner, ByteSize):
        return all_of(whole(rf"\d{{1,100}}(?:\.\d+)? ?(?i:{either(owner.byte_sizes)})?"), ASCII)
    if not isinstance(name := result.get("format"), str):
        return {}
    if name in _BASE64_ENDS:
        is_text = any(each["type"] != "bytes" for each in alternatives(schema))
        return type_format(f"{name}-text") if is_text else whole(_base64(_BASE64_ENDS[name]))
    if name in ADDRESSES or name == "regex":
        del result["format"]
        return ADDRESSES[name]() if name in ADDRESSES else type_format(name)
    if name == "zoneinfo":
        return {"enum": sorted(zoneinfo.available_timezones())}
    return fraction(schema, {}) if name == "fraction" else {}
