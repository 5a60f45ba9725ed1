"""What is valid JSON Schema, or nearly, but is seldom what its author meant."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import Any

from tokendex.errors import SchemaError
from tokendex.schema.keywords import APPLICATORS, CONSTRAINTS, HOLD_DEFINITIONS, REFERENCES
from tokendex.schema.logic import TRUE, Notes
from tokendex.schema.read.document import Location
from tokendex.schema.read.references import Resolver
from tokendex.schema.values import OBJECT

# Where OpenAI, Anthropic, MCP, Gemini and Bedrock put a schema, and what they wrap that in.
_HOLD_THE_SCHEMA = (
    *("schema", "parameters", "input_schema", "inputSchema", "parametersJsonSchema"),
    *("responseSchema", "responseJsonSchema", "json"),
)
_WRAPPERS = ("json_schema", "function", "response_format", "format", "output_format", "text", "toolSpec")
_WRAPPER_TYPES = ("json_schema", "function", "custom")
_MOST_WRAPPERS = 3
USUAL_KEYS = (
    CONSTRAINTS
    | HOLD_DEFINITIONS
    | {"$schema", "$id", "id", "$anchor", "contentEncoding", "contentMediaType", "contentSchema"}
)
_LEAST_FOR_A_TYPO = 8  # Shorter keywords lie within a letter of ordinary words.
_SAME_VALUE = frozenset({*REFERENCES, "allOf", "anyOf", "oneOf"})
_TESTS = frozenset({"not", "if", "then", "else", "dependencies", "dependentSchemas", "propertyNames"})
_SPEAK_OF_KEYS = (
    _SAME_VALUE
    | _TESTS
    | {
        *("properties", "patternProperties", "additionalProperties", "unevaluatedProperties", "required"),
        *("dependentRequired", "maxProperties", "enum", "const"),
    }
)


def check_root(root: Location, notes: Notes) -> None:
    """A schema that constrains nothing, though it is not empty, is something else."""
    value = root.value
    if not isinstance(value, dict):
        return
    is_malformed = value.get("type") in _WRAPPER_TYPES or isinstance(value.get("format"), dict)
    if not is_malformed and not CONSTRAINTS.isdisjoint(value):
        return
    if path := _wrapped_schema(value, _MOST_WRAPPERS):
        cause = "looks like a tool or a response format, and not like a schema"
        remedy = f"the schema that it holds at #/{'/'.join(path)}"
        if is_malformed:
            raise SchemaError(f"The value at # {cause}. Pass {remedy}.")
        notes.add_mistake(f"the value at # {cause}, so any JSON is allowed; pass {remedy}")
    elif is_malformed:
        return
    elif not HOLD_DEFINITIONS.isdisjoint(value) or "components" in value:
        notes.add_mistake(
            "the schema at # only defines others, so any JSON is allowed; add a '$ref' to the one you want"
        )
    elif unknown := [key for key in value if key not in USUAL_KEYS and not key.startswith(("$", "x-"))]:
        notes.add_mistake(
            f"the schema at # has {unknown[0]!r:.60} but no keyword of JSON Schema, so any JSON is allowed; "
            'write an object as {"type": "object", "properties": {...}}'
        )


def _wrapped_schema(value: dict[str, Any], depth: int) -> list[str]:
    for key in *_HOLD_THE_SCHEMA, *_WRAPPERS:
        if not isinstance(inner := value.get(key), dict):
            continue
        is_schema = inner.get("type") not in _WRAPPER_TYPES and not CONSTRAINTS.isdisjoint(inner)
        if not is_schema and depth and (path := _wrapped_schema(inner, depth - 1)):
            return [key, *path]
        if key in _HOLD_THE_SCHEMA or (key == "json_schema" and is_schema):
            return [key]
    return []


def check_spelling(location: Location, notes: Notes) -> None:
    for key in location.keywords:
        if key not in USUAL_KEYS and (meant := _keyword_like(key[:40])) and meant not in location.value:
            text = f"this is no keyword, so it constrains nothing; write '{meant}' if you meant that"
            notes.add_mistake(text, [(key, location.pointer)])


@lru_cache(maxsize=1024)
def _keyword_like(key: str) -> str | None:
    if key.startswith(("_", "x-", "X-", "#", "/", "-")):  # It is an extension, or is turned off on purpose.
        return None
    spellings, plain = _spellings(), _plain(key)
    near = _with_a_letter_less(plain) if len(plain) >= _LEAST_FOR_A_TYPO else []
    return next((spellings[each] for each in (plain, *near) if each in spellings), None)


@cache
def _spellings() -> dict[str, str]:
    exact = {_plain(keyword): keyword for keyword in sorted(CONSTRAINTS)}
    long = [plain for plain in exact if len(plain) >= _LEAST_FOR_A_TYPO]
    return {near: exact[plain] for plain in long for near in _with_a_letter_less(plain)} | exact


def _plain(key: str) -> str:
    return re.sub(r"[-_$\s]", "", key).lower()


def _with_a_letter_less(word: str) -> list[str]:
    return [word[:place] + word[place + 1 :] for place in range(len(word))]


def check_properties(location: Location, notes: Notes) -> None:
    """A misplaced brace turns a keyword into a property."""
    if location.keywords["properties"].get("additionalProperties") is False:
        text = "it stands among the properties, so it only forbids a key of that name; move it one level up"
        notes.add_mistake(text, [("additionalProperties", f"{location.pointer}/properties")])


def check_empty_objects(resolver: Resolver, notes: Notes) -> None:
    """Look for an empty `properties` where no other keyword speaks of the same object's keys."""
    pending = [(resolver.root, True)]
    seen = set(pending)
    for location, is_alone in pending:
        keywords = location.keywords
        is_alone = is_alone and len(_SPEAK_OF_KEYS.intersection(keywords)) == 1
        if is_alone and keywords.get("properties") == {} and (location.formula or TRUE).types & OBJECT:
            notes.add_mistake(
                "it lists no key, so the only object allowed is {}; remove it or pass "
                'additional_properties=True to allow any keys, or add "additionalProperties": false',
                [("properties", location.pointer)],
            )
        for keyword in keywords:
            if keyword in APPLICATORS and keyword not in _TESTS:
                inner = resolver.subschemas(location, keyword)
                stays_alone = is_alone and (keyword != "allOf" or len(inner) == 1)
                steps = [(child, stays_alone or keyword not in _SAME_VALUE) for child in inner]
                pending += [step for step in steps if step not in seen]
                seen.update(steps)
