"""The JSON Schema of a Pydantic type, tightened until what it admits also passes Pydantic's validation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue, WithJsonSchema

from tokendex.errors import SchemaError
from tokendex.schema import pydantic_scalars as scalars
from tokendex.schema.extensions import NOTE, NUMERAL
from tokendex.schema.options import MOST_UNIQUE_VALUES
from tokendex.schema.pydantic_scalars import Core

# Validators of Pydantic's own that take whatever the tightened schema admits.
_HARMLESS_MODULES = ("pydantic._internal._generate_schema", "pydantic.networks", "ipaddress", "collections")
_HARMLESS_NAMES = (
    *("Secret", "_SecretField", "Encoded", "ip_v", "pattern_", "sequence_validator", "deque_validator"),
    *("defaultdict_validator", "fraction_validator", "MappingValidator", "SequenceValidator"),
)
_SIZES = {"min_length": "min", "max_length": "max"}


def tight_schema(annotation: Any) -> JsonSchemaValue:
    try:
        adapter = annotation if isinstance(annotation, TypeAdapter) else TypeAdapter(annotation)
        return adapter.json_schema(schema_generator=_Generator)
    except Exception as error:  # It runs the user's own hooks, which may raise anything.
        cause = str(error).strip().partition("\n")[0]
        raise SchemaError(
            f"Pydantic gives no JSON Schema for {annotation!r:.80}: {cause} Pass a dict, JSON text, "
            "or a type that TypeAdapter(...).json_schema() takes."
        ) from error


class _Generator(GenerateJsonSchema):
    @property
    def mode(self) -> JsonSchemaMode:
        """What a model says of `json_schema_mode_override` is for its documentation."""
        return "validation"

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        result = super().generate_inner(schema)
        # Where the result refers to this very schema, all its uses share what tightens it.
        target = self._resolved(result) if "ref" in schema else result
        target.pop("examples", None)  # They constrain nothing, and a set among them has no fixed order.
        if demands := [demand for demand in self._demands(schema, target) if demand]:
            known = target.get("allOf", [])
            target["allOf"] = known + [demand for demand in demands if demand not in known]
        return result

    def _resolved(self, schema: JsonSchemaValue) -> JsonSchemaValue:
        found = self.get_schema_from_definitions(schema["$ref"]) if "$ref" in schema else None
        return schema if found is None else found

    def _demands(self, schema: Core, result: JsonSchemaValue) -> list[JsonSchemaValue]:
        kind = schema["type"]
        demands = [scalars.named_format(result.get("format"), schema)]
        if kind in scalars.RULES:
            demands.append(scalars.RULES[kind](schema, self._config.config_dict))
        if kind.startswith("function-"):
            demands.append(_validator(schema["function"]["function"], schema.get("schema", {})))
        if kind == "chain":
            demands += [self.generate_inner(step) for step in schema["steps"][1:] if _is_transparent(step)]
            if not all(map(_is_transparent, schema["steps"][1:])):
                demands.append({NOTE: "only the first step of a chain of validators is enforced"})
        if schema.get("post_init") or schema.get("custom_init"):
            demands.append(_own_initialiser(schema))
        if "keys_schema" in schema:
            demands.append(self._keys(schema["keys_schema"]))
        if kind in ("set", "frozenset"):
            demands += self._set(schema, result)
        if kind == "tagged-union":
            demands.append(self._discriminator(schema, result))
        if kind in ("model-fields", "typed-dict", "dataclass-args"):
            demands += _aliases(schema["fields"], result.get("properties", {}))
        return demands + [{NOTE: gap} for gap in _gaps(schema, result, self._config.config_dict)]

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """A default constrains nothing, and one such as the time of import would change the key."""
        return self.generate_inner(schema["schema"])

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return scalars.decimal(schema)

    def url_schema(self, schema: Any) -> JsonSchemaValue:
        return scalars.url(schema)

    def multi_host_url_schema(self, schema: Any) -> JsonSchemaValue:
        return scalars.url(schema)

    def datetime_schema(self, schema: Any) -> JsonSchemaValue:
        return scalars.moment(schema)

    def time_schema(self, schema: Any) -> JsonSchemaValue:
        return scalars.moment(schema)

    def timedelta_schema(self, schema: Any) -> JsonSchemaValue:
        return scalars.duration({"strict": self._config.config_dict.get("strict"), **schema})

    def _keys(self, keys: Core) -> JsonSchemaValue:
        """A key is a string, from which Pydantic also reads numbers and booleans."""
        key = self.generate_inner(keys)
        if key in ({}, {"type": "string"}):
            return {}
        if key.get("type") == "boolean":
            flags = keys.get("expected", (True, False))
            return {"propertyNames": {"enum": [str(flag).lower() for flag in flags]}}
        return {"propertyNames": key if keys["type"] == "literal" else {"anyOf": [key, {NUMERAL: key}]}}

    def _set(self, schema: Core, result: JsonSchemaValue) -> list[JsonSchemaValue]:
        """Pydantic drops an item that comes twice, so items need not differ."""
        if "items" not in result:
            return []
        items = self._resolved(result["items"])
        if 0 < len(items.get("enum", ())) <= MOST_UNIQUE_VALUES or items.get("type") == "boolean":
            return []
        result.pop("uniqueItems", None)
        demands: list[JsonSchemaValue] = [] if items else [{"items": {"not": {"type": ["array", "object"]}}}]
        if items.get("type") in ("array", "object"):
            demands.append({NOTE: "that the items of a set can be hashed is not enforced"})
        if schema.get("min_length", 0) > 1:
            demands.append({NOTE: "an item that comes twice counts twice towards the set's min_length"})
        return demands

    def _discriminator(self, schema: Core, result: JsonSchemaValue) -> JsonSchemaValue:
        """Pydantic needs the tag even where its field has a default."""
        if "oneOf" in result:
            result["anyOf"] = result.pop("oneOf")
        tag = schema["discriminator"]
        if not isinstance(tag, str):
            tag = result.get("discriminator", {}).get("propertyName")
        return {"required": [tag]} if tag else {NOTE: "a union's discriminator function is not enforced"}


def _gaps(schema: Core, result: JsonSchemaValue, config: Core) -> Iterator[str]:
    """Where Pydantic checks something else than its JSON Schema describes."""
    kind = schema["type"]
    values = schema["expected"] if kind == "literal" else [each.value for each in schema.get("members", ())]
    if not all(isinstance(value, str | int | float | None) for value in values):
        yield "a constant that is no JSON scalar is written as Pydantic dumps it, and may not be read back"
    hooks = schema.get("metadata", {}).get("pydantic_js_annotation_functions", ())
    if any(isinstance(getattr(hook, "__self__", None), WithJsonSchema) for hook in hooks):
        yield "the schema of WithJsonSchema is enforced in place of the type"
    if kind == "default" and schema.get("validate_default", config.get("validate_default")):
        yield "that a default passes validate_default is not enforced"
    keywords = getattr(schema["function"]["function"], "keywords", {}) if kind == "function-after" else {}
    if keywords.get("multiple_of", 1) % 1:
        yield "a fractional multiple_of is exact here, but Pydantic checks it on floats"
    is_converted = (
        result.get("format", "").startswith("base64")
        or schema.get("schema", {}).get("type") == "function-wrap"
    )
    if is_converted and result.get("type") == "string" and {"minLength", "maxLength"} & result.keys():
        yield "a length is enforced on the text, but Pydantic checks it on the converted value"


def _is_transparent(step: Core) -> bool:
    """Whether a step of a chain is one that Pydantic adds to put a constraint on a string."""
    return bool(step.get("schema", step)["type"] == "str")


def _validator(function: Any, inner: Core) -> JsonSchemaValue:
    bare = function.func if isinstance(function, partial) else function
    module = getattr(bare, "__module__", None) or ""
    name = getattr(bare, "__qualname__", type(bare).__qualname__)
    if isinstance(function, partial) and module == "pydantic._internal._validators":
        for constraint, amount in function.keywords.items():
            if constraint in _SIZES:
                return {_SIZES[constraint] + counted: amount for counted in ("Length", "Items", "Properties")}
            if constraint in scalars.NUMBER_KEYWORDS and isinstance(amount, int | float):
                kind = "int" if inner.get("type") == "int" else "float"
                demand = scalars.number({"type": kind, constraint: amount}, {})
                return demand if kind == "int" else {**demand, NUMERAL: dict(demand)}  # For a Decimal.
    if module.startswith(_HARMLESS_MODULES) or (
        module.startswith("pydantic.") and name.startswith(_HARMLESS_NAMES)
    ):
        return {}
    return {NOTE: f"the validator {name} is not enforced"}


def _own_initialiser(schema: Core) -> JsonSchemaValue:
    hook = getattr(schema["cls"], "model_post_init", None)
    if not schema.get("custom_init") and getattr(hook, "__module__", "").startswith("pydantic."):
        return {}  # It only sets private attributes.
    return {NOTE: f"what {schema['cls'].__name__} checks as it is initialised is not enforced"}


def _aliases(fields: Mapping[str, Core] | list[Core], listed: JsonSchemaValue) -> list[JsonSchemaValue]:
    """A field's other names must not come as extra keys, where any value would do."""
    named = fields if isinstance(fields, Mapping) else {field["name"]: field for field in fields}
    others, demands = [], []
    for name, field in named.items():
        alias = field.get("validation_alias") or name
        paths = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
        others += [key for key in (name, *[path[0] for path in paths]) if key not in listed]
        is_hidden = not any(key in listed for key in (name, *[path[0] for path in paths]))
        if is_hidden and field.get("schema", {}).get("type") != "default":
            demands.append(
                {NOTE: f"the field {name} is hidden from the JSON Schema, so it is never produced"}
            )
        if not any(len(path) == 1 for path in paths):
            demands.append({NOTE: f"the alias path of the field {name} is not enforced"})
    return [*demands, {"propertyNames": {"not": {"enum": others}}} if others else {}]
