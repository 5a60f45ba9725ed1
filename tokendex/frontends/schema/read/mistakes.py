"""What is valid JSON Schema, or nearly, but is seldom what its author meant."""

import re
from functools import cache, lru_cache
from typing import Any

from tokendex.errors import SchemaError
from tokendex.frontends.schema.keywords import CONSTRAINTS, HOLD_DEFINITIONS, REFERENCES
from tokendex.frontends.schema.logic import Formula, Kind, Notes, schema_error
from tokendex.frontends.schema.read.document import Location
from tokendex.frontends.schema.values import OBJECT, TYPE_NAMES

# Where OpenAI, Anthropic, MCP, Gemini and Bedrock put a schema, and what they wrap that in.
_HOLD_THE_SCHEMA = (
    *("schema", "parameters", "input_schema", "inputSchema", "parametersJsonSchema"),
    *("responseSchema", "responseJsonSchema", "json"),
)
_WRAPPERS = ("json_schema", "function", "response_format", "format", "output_format", "text", "toolSpec")
_WRAPPER_TYPES = ("json_schema", "json_object", "function", "custom")
_MOST_WRAPPERS = 3
USUAL_KEYS = (
    CONSTRAINTS
    | HOLD_DEFINITIONS
    | {"$schema", "$id", "id", "$anchor", "contentEncoding", "contentMediaType", "contentSchema"}
)
_LEAST_FOR_A_TYPO = 8  # Shorter keywords lie within a letter of ordinary words.
_APPLY_TO_THE_ROOT = ("properties", "allOf", "anyOf", "oneOf", *REFERENCES)
_WRITE_PROPERTIES = 'write {"type": "object", "properties": {...}}'


def check_wrapper(root: Location) -> None:
    """Some tools and response formats are malformed as schemas, and this says more than the reader would."""
    value = root.value
    if isinstance(value, dict) and (
        value.get("type") in _WRAPPER_TYPES or isinstance(value.get("format"), dict)
    ):
        _refuse_wrapper(value, "Without its 'type' or 'format', it would allow any JSON")


def check_root(root: Location, formula: Formula) -> None:
    """A schema that says nothing of its values, though it is not empty, was meant as something else."""
    value = root.value
    if not isinstance(value, dict) or any(map(value.get, _APPLY_TO_THE_ROOT)):
        return
    demands = [atom for atom in formula.operands(Kind.ALL) if atom.kind < Kind.LISTS]
    if (
        any(atom.kind != Kind.HAS and (atom.kind != Kind.TYPE or atom.types != OBJECT) for atom in demands)
        or not CONSTRAINTS.isdisjoint(value.keys() - root.keywords.keys())  # Those are ignored on request.
    ):
        return
    effect = f"It would allow any JSON{' object' * bool(demands)}"
    _refuse_wrapper(root.keywords, effect)
    unknown = _unknown_keys(root)
    if not demands and ("components" in unknown or not HOLD_DEFINITIONS.isdisjoint(root.keywords)):
        raise schema_error(
            ("", "#"), "only defines others", detail=effect, remedy="Add a '$ref' to the one you want"
        )
    for key in unknown:
        meant = _keyword_like(key[:40])
        if not demands or meant == "properties" or _describes_a_value(value[key]):
            remedy = (
                f"Write '{meant}' if you meant that"
                if meant
                else f"To describe an object, {_WRITE_PROPERTIES}"
            )
            cause = f"has {key!r:.60}, which is no keyword of JSON Schema"
            remedy += ". If you do mean any, remove that key"
            raise schema_error(("", "#"), cause, detail=effect, remedy=remedy)


def check_example(location: Location, notes: Notes) -> None:
    """For a subschema that constrains nothing. Real schemas have many of these, so they still compile."""
    if any(_describes_a_value(location.value[key]) for key in _unknown_keys(location)):
        text = f"its keys are no keywords of JSON Schema, so any JSON is allowed there; {_WRITE_PROPERTIES}"
        notes.add_mistake(text, [("", location.pointer)])


def _unknown_keys(location: Location) -> list[str]:
    return [
        key
        for key, value in location.keywords.items()
        if (key not in USUAL_KEYS and key != "nullable" and not key.startswith(("$", "x-")))
        or (key == "id" and not _names_a_schema(value, location))
    ]


def _names_a_schema(value: object, location: Location) -> bool:
    """An `id` does in draft 4, and looks like an address. Any other is that of a record."""
    is_text = isinstance(value, str) and value not in TYPE_NAMES
    return is_text and ("$schema" in location.value or not set(str(value)).isdisjoint(":/#."))


def _describes_a_value(value: object) -> bool:
    """As a type's name or a subschema does."""
    if isinstance(value, dict):
        return not {"$ref", "enum", "properties"}.isdisjoint(value) or _describes_a_value(value.get("type"))
    return isinstance(value, str) and value in TYPE_NAMES


def _refuse_wrapper(value: dict[str, Any], effect: str) -> None:
    if path := _wrapped_schema(value, _MOST_WRAPPERS):
        raise SchemaError(
            "looks like a tool or a response format, and not like a schema",
            subject="The value",
            place="#",
            detail=effect,
            remedy=f"Pass the schema that it holds at #/{'/'.join(path)}",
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
