"""Each style as its model's template writes it and as a parser reads it, with none of the library's code."""

import html
import json
import re
from fractions import Fraction
from itertools import islice, product

from tests.oracles import BYTES
from tokendex import Index
from tokendex.frontends.expression import SCHEMA_WORK, Builder, SpecialTokens
from tokendex.frontends.schema import describe_schema, placed_notes, translate_arguments
from tokendex.tokenizers import token_table

MARKER, QUOTE = "]<]minimax[>[", '<|"|>'
# A member, where K stands for its key, T for its type and V for its value; and what follows each member.
FLAT = {
    "qwen_xml": ("<parameter=K>\nV\n</parameter>", "\n"),
    "minimax_xml": ('<parameter name="K">V</parameter>', "\n"),
    "deepseek_xml": ('<｜DSML｜parameter name="K" string="T">V</｜DSML｜parameter>', "\n"),
    "deepseek_v4_1_xml": ('<｜DSML｜ parameter name="K" string="T">V</｜DSML｜ parameter>', "\n"),
    "glm_xml": ("<arg_key>K</arg_key>\n<arg_value>V</arg_value>", "\n"),
    "kimi_k3_xml": ('<|open|>argument key="K" type="T"<|sep|>V<|close|>argument<|sep|>', ""),
}
_TYPES = {str: "string", bool: "boolean", type(None): "null", list: "array", dict: "object"}
_MOST_READINGS = 4096


def compiled(schema, style, excludes=(), vocabulary=BYTES, limits=None, **options):
    builder = Builder(limits, SCHEMA_WORK)
    text, _ = describe_schema(schema, options)
    root, notes = translate_arguments(builder, text, options, style, excludes, SpecialTokens.of(vocabulary))
    core = builder.finish(root, token_table(vocabulary).mask_cache, vocabulary.eos_token_ids)
    return Index(core, vocabulary, tuple(placed_notes(notes, "#")))


def _type(style, value):
    name = _TYPES.get(type(value), "number")
    return name if style == "kimi_k3_xml" else str(name == "string").lower()


def _leaf(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _children(value):
    return value.items() if isinstance(value, dict) else [(None, item) for item in value]


def written(style, value):
    if style == "json":
        return json.dumps(value, ensure_ascii=False)
    if style in FLAT:
        form, end = FLAT[style]
        parts = [{"K": key, "T": _type(style, each), "V": _leaf(each)} for key, each in value.items()]
        return "".join("".join(part.get(char, char) for char in form) + end for part in parts)
    if not isinstance(value, list | dict):
        return QUOTE + value + QUOTE if style == "gemma" and isinstance(value, str) else _leaf(value)
    inner = [(key, each, written(style, each)) for key, each in _children(value)]
    if style == "gemma":
        inside = ",".join(text if key is None else f"{key}:{text}" for key, _, text in inner)
        return "{" + inside + "}" if isinstance(value, dict) else f"[{inside}]"
    if style == "minimax_m3_xml":
        return "".join(f"{MARKER}<{key or 'item'}>{text}{MARKER}</{key or 'item'}>" for key, _, text in inner)
    types = {str: "raw", list: "list", dict: "dict"}
    names = ["" if key is None else f' name="{html.escape(key)}"' for key, _, _ in inner]
    return "".join(
        f'<cofl:value{name} type="{types.get(type(each), "json")}">{text}</cofl:value>'
        for name, (_, each, text) in zip(names, inner, strict=True)
    )


def _loads(text):
    def exact(numeral):
        number = Fraction(numeral)
        return int(number) if number.denominator == 1 else number

    return json.loads(text, parse_float=exact)


def _untyped(text, style=None):
    words = {"True": "true", "False": "false", "None": "null"} if style == "qwen_xml" else {}
    try:
        value = _loads(words.get(text.strip(), text))
    except ValueError:
        return [text]
    return [text] if isinstance(value, str) else [value, text]


def _objects(members):
    keys = [key for key, _ in members]
    ways = islice(product(*[values for _, values in members]), _MOST_READINGS)
    return [dict(zip(keys, values, strict=True)) for values in ways]


def readings(style, text):
    """The values that the text can stand for. There is one, unless the style names no types."""
    if style == "json":
        return [_loads(text)]
    if style == "gemma":
        parts = text.split(QUOTE)
        parts[::2] = [
            re.sub(r"(?![ \t\r\n])([^:,{}\[\]]+?) ?:", lambda m: json.dumps(m[1]) + ":", p)
            for p in parts[::2]
        ]
        parts[1::2] = map(json.dumps, parts[1::2])
        return [_loads("".join(parts))]
    if style in FLAT:
        return _objects(list(_flat(style, text)))
    members, rest = (_cohere if style == "cohere_xml" else _minimax)(text)
    assert rest == ""
    return _objects(members)


def _flat(style, text):
    fields = {"K": "(?P<key>.*?)", "T": r"(?P<type>\w+)", "V": "(?P<value>.*?)", "\n": "\n?"}
    member = re.compile("".join(fields.get(char, re.escape(char)) for char in FLAT[style][0]), re.S)
    while text := text.removeprefix("\n"):
        found = member.match(text)
        text, kind, value = text[found.end() :], found.groupdict().get("type"), found["value"]
        if kind is None:
            yield found["key"], _untyped(value, style)
        else:
            value = value if kind in ("string", "true") else _loads(value)
            assert _type(style, value) == kind
            yield html.unescape(found["key"]) if style == "kimi_k3_xml" else found["key"], [value]


def _cohere(text):
    members = []
    while found := re.match(r'<cofl:value(?: name="([^"]*)")? type="(\w+)">', text):
        text, kind = text[found.end() :], found[2]
        if kind in ("raw", "json"):
            leaf, _, text = text.partition("</cofl:value>")
            value = leaf if kind == "raw" else _loads(leaf)
        else:
            inner, text = _cohere(text)
            assert text.startswith("</cofl:value>")
            assert all((key is None) == (kind == "list") for key, _ in inner)
            text = text.removeprefix("</cofl:value>")
            value = _objects(inner)[0] if kind == "dict" else [each for _, (each,) in inner]
        members.append((found[1] and html.unescape(found[1]), [value]))
    return members, text


def _minimax(text):
    members = []
    while found := re.match(re.escape(MARKER) + "<([^/>][^>]*)>", text):
        inner, text = _minimax(text[found.end() :])
        leaf, marker, text = text.partition(MARKER)
        assert marker and text.startswith(f"</{found[1]}>") and not (inner and leaf)
        text, values = text.removeprefix(f"</{found[1]}>"), [] if inner else _untyped(leaf)
        if not leaf and all(key == "item" for key, _ in inner):
            values += map(list, islice(product(*[each for _, each in inner]), _MOST_READINGS))
        members.append((found[1], values + ([] if leaf else _objects(inner))))
    return members, text
