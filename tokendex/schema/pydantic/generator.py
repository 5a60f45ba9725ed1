"""The JSON Schema of a Pydantic type, tightened until what it admits also passes Pydantic's validation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue

from tokendex.errors import SchemaError, excerpt
from tokendex.schema.extensions import NOTE, NUMERAL
from tokendex.schema.pydantic.demands import attach, merged
from tokendex.schema.pydantic.gaps import SIZE_KEYWORDS, added_constraints, alternatives, gaps
from tokendex.schema.pydantic.scalars import (
    RULES,
    Core,
    decimal,
    duration,
    moment,
    named_format,
    number,
    own_pattern,
    url,
)


def tight_schema(annotation: Any) -> JsonSchemaValue:
    try:
        adapter = annotation if isinstance(annotation, TypeAdapter) else TypeAdapter(annotation)
        schema: JsonSchemaValue = merged(adapter.json_schema(schema_generator=_Generator))
        return schema
    except Exception as error:  # It runs the user's own hooks, which may raise anything.
        cause = str(error).strip().partition("\n")[0]
        raise SchemaError(
            f"Pydantic gives no JSON Schema for {excerpt(annotation)}: {cause} Pass a dict, JSON text, "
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
        attach(target, self._demands(schema, target))
        return result

    def _resolved(self, schema: JsonSchemaValue) -> JsonSchemaValue:
        found = self.get_schema_from_definitions(schema["$ref"]) if "$ref" in schema else None
        return schema if found is None else found

    def _demands(self, schema: Core, result: JsonSchemaValue) -> list[JsonSchemaValue]:
        kind, config = schema["type"], self._config.config_dict
        demands = [named_format(result.get("format"), schema)]
        if kind in RULES:
            demands.append(RULES[kind](schema, config))
        demands += [_constraint(*each, schema["schema"]) for each in added_constraints(schema).items()]
        if kind == "chain":
            demands += [self.generate_inner(step) for step in schema["steps"][1:] if _is_transparent(step)]
            if not all(map(_is_transparent, schema["steps"][1:])):
                demands.append({NOTE: "only the first step of a chain of validators is enforced"})
        if "keys_schema" in schema:
            demands.append(self._keys(schema["keys_schema"]))
            for values in result.pop("patternProperties", {}).values():  # Every key matches the pattern.
                result["additionalProperties"] = values
        if kind in ("set", "frozenset"):
            demands += self._set(schema, result)
        if kind == "tagged-union":
            demands.append(self._discriminator(schema, result))
        if kind in ("model-fields", "typed-dict", "dataclass-args"):
            demands += _aliases(schema["fields"], result.get("properties", {}), config)
        return demands + [{NOTE: gap} for gap in gaps(schema, result, config)]

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """A default constrains nothing, and one such as the time of import would change the key."""
        return self.generate_inner(schema["schema"])

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().str_schema(schema)
        if "pattern" in result:
            result["pattern"] = own_pattern(schema, self._config.config_dict)
        return result

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return decimal(schema)

    def url_schema(self, schema: Any) -> JsonSchemaValue:
        return url(schema)

    def multi_host_url_schema(self, schema: Any) -> JsonSchemaValue:
        return url(schema)

    def datetime_schema(self, schema: Any) -> JsonSchemaValue:
        return moment(schema)

    def time_schema(self, schema: Any) -> JsonSchemaValue:
        return moment(schema)

    def timedelta_schema(self, schema: Any) -> JsonSchemaValue:
        return duration({"strict": self._config.config_dict.get("strict"), **schema})

    def _keys(self, keys: Core) -> JsonSchemaValue:
        """A key is a string, from which Pydantic also reads numbers and booleans."""
        key = self.generate_inner(keys)
        if key in ({}, {"type": "string"}):
            return {}
        if key.get("type") == "boolean":
            flags = keys.get("expected", (True, False))
            return {"propertyNames": {"enum": [str(flag).lower() for flag in flags]}}
        if any(each["type"] == "literal" for each in alternatives(keys)):  # A literal parses no numeral.
            return {"propertyNames": key}
        return {"propertyNames": {"anyOf": [key, {NUMERAL: key}]}}

    def _set(self, schema: Core, result: JsonSchemaValue) -> list[JsonSchemaValue]:
        """Pydantic drops an item that comes twice, so items must differ only where they are counted."""
        if "items" not in result:
            return []
        items = self._resolved(result["items"])
        values = [True, False] if items.get("type") == "boolean" else items.get("enum", [])
        # To Python, 1 and True are one item.
        if 0 < len(values) == len({value for value in values if not isinstance(value, list | dict)}):
            return []
        is_counted = schema.get("min_length", 0) > 1
        if not is_counted:
            result.pop("uniqueItems", None)
        demands: list[JsonSchemaValue] = [] if items else [{"items": {"not": {"type": ["array", "object"]}}}]
        choices = [self._resolved(choice) for choice in items.get("anyOf", [items])]
        if items and any(not choice or choice.get("type") in ("array", "object") for choice in choices):
            demands.append({NOTE: "that the items of a set can be hashed is not enforced"})
        if is_counted and not self._keeps_apart(schema.get("items_schema", {})):
            demands.append({NOTE: "items that Pydantic reads as one each count towards the set's min_length"})
        return demands

    def _keeps_apart(self, items: Core) -> bool:
        """Whether different JSON values surely give different items."""
        config = self._config.config_dict
        changes = ("strip_whitespace", "to_lower", "to_upper")
        return items.get("type") in ("int", "str") and not any(
            items.get(change) or config.get(f"str_{change}") for change in changes
        )

    def _discriminator(self, schema: Core, result: JsonSchemaValue) -> JsonSchemaValue:
        """Pydantic needs the tag even where its field has a default."""
        if "oneOf" in result:
            result["anyOf"] = result.pop("oneOf")
        tag = schema["discriminator"]
        if not isinstance(tag, str):
            tag = result.get("discriminator", {}).get("propertyName")
        return {"required": [tag]} if tag else {NOTE: "a union's discriminator function is not enforced"}


def _is_transparent(step: Core) -> bool:
    """Whether a step of a chain is one that Pydantic adds to put a constraint on a string."""
    return bool(step.get("schema", step)["type"] == "str")


def _constraint(name: str, amount: float, inner: Core) -> JsonSchemaValue:
    if name in SIZE_KEYWORDS:
        return dict.fromkeys(SIZE_KEYWORDS[name], amount)
    kind = "int" if inner["type"] == "int" else "float"
    demand = number({"type": kind, name: amount}, {})
    return demand if kind == "int" else {**demand, NUMERAL: dict(demand)}  # For a Decimal.


def _aliases(
    fields: Mapping[str, Core] | list[Core], listed: JsonSchemaValue, config: Core
) -> Iterator[JsonSchemaValue]:
    """A field's other names must not come as extra keys, where any value would do."""
    named = fields if isinstance(fields, Mapping) else {field["name"]: field for field in fields}
    by_name = config.get("validate_by_name") or config.get("populate_by_name")
    others, readers = list[str](), dict[str, str]()
    for name, field in named.items():
        alias = field.get("validation_alias") or name
        paths = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
        heads = [path[0] for path in paths]
        others += [key for key in (name, *heads) if key not in listed]
        for key in [name, *heads] if by_name else heads:
            if key in listed and (first := readers.setdefault(key, name)) != name:
                yield {
                    NOTE: f"the fields {first} and {name} both read {key!r}, and only one's type is enforced"
                }
        if listed.keys().isdisjoint([name, *heads]) and field.get("schema", {}).get("type") != "default":
            yield {NOTE: f"the field {name} is hidden from the JSON Schema, so it is never produced"}
        if not any(len(path) == 1 for path in paths):
            yield {NOTE: f"the alias path of the field {name} is not enforced"}
    if others:
        yield {"propertyNames": {"not": {"enum": others}}}
