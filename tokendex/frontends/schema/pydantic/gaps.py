"""Where Pydantic checks something that its tightened JSON Schema does not say. Each gap becomes a note."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic.json_schema import WithJsonSchema

from tokendex.frontends.schema.pydantic.keywords import NUMBER_KEYWORDS, Core, Schema, alternatives
from tokendex.frontends.schema.pydantic.strings import changes_text, string_setting

SIZE_KEYWORDS = {
    f"{end}_length": [end + counted for counted in ("Length", "Items", "Properties")]
    for end in ("min", "max")
}

# Validators of Pydantic's own that take whatever the tightened schema admits.
_HARMLESS_MODULES = ("pydantic._internal._generate_schema", "pydantic.networks", "ipaddress", "collections")
_HARMLESS_NAMES = (
    *("Secret", "_SecretField", "Encoded", "ip_v", "pattern_", "sequence_validator", "deque_validator"),
    *("defaultdict_validator", "fraction_validator", "MappingValidator", "SequenceValidator"),
    *("ByteSize", "validate_str_is_valid_iana_tz"),
)
# The constraints that Pydantic writes, and so those that `json_schema_extra` can overwrite.
_WRITTEN_KEYWORDS = {
    *("type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "format", "pattern", "items"),
    *("prefixItems", "properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
    *NUMBER_KEYWORDS.values(),
    *[keyword for keywords in SIZE_KEYWORDS.values() for keyword in keywords],
}
_NUMBERS = ("int", "float", "decimal")
_SIZED = ("str", "list", "tuple", "deque", "set", "frozenset")
_CONVERTED = "is enforced on the JSON value, but Pydantic checks it on the converted value"


def _constants(schema: Core) -> list[Any]:
    """The values of a literal or an enum, and none for any other schema."""
    return [*schema.get("expected", ()), *[member.value for member in schema.get("members", ())]]


def added_constraints(schema: Core) -> Core:
    """The bounds and lengths that Pydantic checks in a validator, as the type itself takes none."""
    function = schema["function"]["function"] if schema["type"] == "function-after" else None
    if not isinstance(function, partial) or _origin(function)[0] != "pydantic._internal._validators":
        return {}
    return {
        name: amount
        for name, amount in function.keywords.items()
        if (name in SIZE_KEYWORDS or name in NUMBER_KEYWORDS) and isinstance(amount, int | float)
    }


def gaps(schema: Core, result: Schema, config: Core) -> Iterator[str]:
    """The gaps of one core schema, whose JSON Schema is `result`, and not of those inside it."""
    if not all(isinstance(value, str | int | float | None) for value in _constants(schema)):
        yield "a constant that is no JSON scalar is written as Pydantic dumps it, and may not be read back"
    if schema["type"] == "is-subclass":
        yield "no JSON value is a class"
    if schema["type"] == "is-instance":
        yield "an isinstance check is not enforced"
    if schema["type"] == "json":
        yield "that a string holds JSON is not enforced"
    if schema.get("min_length", 0) > 1 and "keys_schema" in schema and _merges_keys(schema, config):
        yield "two keys that Pydantic reads as one count twice towards min_length"
    yield from _own_code(schema)
    yield from _own_json_schema(schema)
    for name, amount in added_constraints(schema).items():
        inner = list(alternatives(schema["schema"]))
        if result.get("format") in ("base64", "base64url") and inner[0]["type"] == "str":
            yield f"{name} counts bytes here, but Pydantic counts the decoded characters"
        elif result.get("format") == "fraction" or {each["type"] for each in inner} == {"bytes"}:
            pass  # Their demands speak of the converted value.
        elif not all(_is_exact(name, amount, each, config) for each in inner):
            yield f"{name} {_CONVERTED}"
        if name == "multiple_of" and amount % 1:
            yield "a fractional multiple_of is exact here, but Pydantic checks it on floats"


def _origin(function: Any) -> tuple[str, str]:
    """A function's module and name."""
    bare = function.func if isinstance(function, partial) else function
    return getattr(bare, "__module__", None) or "", getattr(bare, "__qualname__", type(bare).__qualname__)


def _own_code(schema: Core) -> Iterator[str]:
    if schema["type"].startswith("function-") and not added_constraints(schema):
        module, name = _origin(schema["function"]["function"])
        is_harmless = module.startswith(_HARMLESS_MODULES) or (
            module.startswith("pydantic.") and name.startswith(_HARMLESS_NAMES)
        )
        if not is_harmless:
            yield f"the validator {name} is not enforced"
    if serializer := schema.get("serialization", {}).get("function"):
        module, name = _origin(serializer)
        if not module.startswith(("pydantic.", "builtins")):
            yield f"what the serializer {name} writes is allowed only where the type itself reads it"
    hook = getattr(schema["cls"], "model_post_init", None) if schema.get("post_init") else None
    # Pydantic's own hook only sets private attributes.
    if schema.get("custom_init") or (
        schema.get("post_init") and not _origin(hook)[0].startswith("pydantic.")
    ):
        yield f"what {schema['cls'].__name__} checks as it is initialised is not enforced"


def _own_json_schema(schema: Core) -> Iterator[str]:
    """The ways in which a type can describe itself as other than it is."""
    metadata, owner = schema.get("metadata", {}), schema.get("cls")
    for hook in (
        *metadata.get("pydantic_js_functions", ()),
        *metadata.get("pydantic_js_annotation_functions", ()),
    ):
        module, name = _origin(hook)
        if isinstance(getattr(hook, "__self__", None), WithJsonSchema):
            yield "the schema of WithJsonSchema is enforced in place of the type"
        elif not module.startswith("pydantic."):
            yield f"the schema of {name} is enforced in place of the type"
    config = getattr(owner, "model_config", None) or getattr(owner, "__pydantic_config__", {})
    for extra in metadata.get("pydantic_js_extra"), config.get("json_schema_extra"):
        if callable(extra) or _WRITTEN_KEYWORDS.intersection(extra or ()):
            yield "where json_schema_extra replaces a constraint, the type's own is not enforced"


def _is_exact(constraint: str, amount: float, schema: Core, config: Core) -> bool:
    """Whether a bound or a length means the same for a JSON value and for what the schema makes of it."""
    kind = schema["type"]
    if values := _constants(schema):
        return all(
            type(value) in ((str,) if constraint in SIZE_KEYWORDS else (int, float)) for value in values
        )
    if constraint in NUMBER_KEYWORDS:
        return kind in _NUMBERS
    is_least = constraint == "min_length"
    if "keys_schema" in schema or kind == "dict":
        return not (is_least and amount > 1 and _merges_keys(schema, config))
    if is_least and kind in ("set", "frozenset"):
        return amount <= 1
    return kind in _SIZED and not (
        is_least and kind == "str" and string_setting("strip_whitespace", schema, config)
    )


def _merges_keys(schema: Core, config: Core) -> bool:
    """Whether two keys of a JSON object can become one key of the dict, as "1" and "1.0" do."""
    return any(
        changes_text(key, config) if key["type"] == "str" else set(map(type, _constants(key))) != {str}
        for key in alternatives(schema.get("keys_schema", {"type": "any"}))
        if key["type"] != "any"
    )
