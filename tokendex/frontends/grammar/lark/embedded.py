"""The JSON that follows llguidance's `%json`, `%regex` and `%llguidance`."""

import json
import re
from collections.abc import Mapping
from typing import Any

from tokendex.errors import SchemaError
from tokendex.frontends.grammar.lark.definitions import Definitions, Pattern, Regex
from tokendex.frontends.grammar.scanner import Scanner
from tokendex.frontends.grammar.substrings import substrings
from tokendex.frontends.grammar.tree import Node, Schema
from tokendex.frontends.schema import describe_schema, translate_schema

_BLANK = re.compile(r"\s*")
_WORDS = re.compile(r"\s+|\w+|[^\s\w]+")
_SETTLED = {"allow_initial_skip": True, "allow_invalid_utf8": False}
_DECODER = json.JSONDecoder()


def _read_json(scanner: Scanner) -> tuple[Any, str]:
    """The value, and its text."""
    grammar = scanner.grammar
    blank = _BLANK.match(grammar.text, scanner.position)
    start = blank.end() if blank else scanner.position
    try:
        value, scanner.position = _DECODER.raw_decode(grammar.text, start)
    except json.JSONDecodeError as error:
        grammar.fail(f"The JSON is malformed ({error.msg})", error.pos, "Mend it, and leave comments out")
    except (ValueError, RecursionError):
        grammar.fail("The JSON nests too deeply, or has too long a number", start, "Make it smaller")
    return value, grammar.text[start : scanner.position]


def read_schema(scanner: Scanner, options: Mapping[str, object], position: int) -> Node:
    grammar = scanner.grammar
    schema, text = _read_json(scanner)
    if isinstance(schema, dict) and "x-guidance" in schema:
        options = {**options, **_whitespace_option(scanner, schema["x-guidance"], position)}
    try:
        text, described = describe_schema(text, options)
        expr, notes = translate_schema(grammar.builder, text, json.loads(described))
    except SchemaError as error:
        grammar.fail_within("schema", position, error)
    for note in notes:
        grammar.note(note, position, everywhere=True)
    return Schema(expr, position)


def _whitespace_option(scanner: Scanner, guidance: object, position: int) -> dict[str, object]:
    if not isinstance(guidance, dict):
        scanner.grammar.fail("'x-guidance' is not an object", position, "Leave it out")
    for name, value in guidance.items():
        # The last two only let llguidance take a schema that it cannot enforce.
        known = name in ("whitespace_flexible", "whitespace_pattern", "lenient", "coerce_one_of")
        if not known and (name, value) not in [("item_separator", ","), ("key_separator", ":")]:
            scanner.grammar.refuse(f"{name!r:.80} in 'x-guidance'", position, "Leave it out")
    if pattern := guidance.get("whitespace_pattern"):
        return {"whitespace": f"(?:{pattern})?"}
    return {} if guidance.get("whitespace_flexible", True) else {"whitespace": ""}


def read_substrings(scanner: Scanner, position: int) -> Node:
    grammar, value = scanner.grammar, _read_json(scanner)[0]
    match list(value.items()) if isinstance(value, dict) else None:
        case [("substring_chunks", list(chunks))] if all(isinstance(chunk, str) for chunk in chunks):
            pass
        case [("substring_words", str(text))]:
            chunks = _WORDS.findall(text)
        case [("substring_chars", str(text))]:
            chunks = list(text)
        case _:
            remedy = 'Give it one of "substring_chunks", "substring_words" and "substring_chars"'
            grammar.fail("%regex has an unknown form", position, remedy)
    return Regex(Pattern(substrings(grammar.builder, chunks), "greedy"), position)


def read_options(scanner: Scanner, definitions: Definitions, position: int) -> None:
    grammar, options = scanner.grammar, _read_json(scanner)[0]
    if not isinstance(options, dict) or not all(isinstance(value, bool) for value in options.values()):
        grammar.fail("%llguidance has an unknown form", position, 'Write it as {"ignore_once": true}')
    for name, value in options.items():
        if name == "ignore_once":
            definitions.ignores_once = value
        elif name != "no_forcing" and _SETTLED.get(name) != value:
            grammar.refuse(f"The option {name!r:.80} of %llguidance", position, "Leave it out")
