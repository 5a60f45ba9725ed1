"""The JSON Schema of a Pydantic type, rewritten to admit what the type dumps and only what it validates."""

from collections.abc import Sequence
from enum import Flag
from functools import partial
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import SchemaValidator, core_schema

from tokendex.errors import SchemaError, excerpt
from tokendex.frontends.schema.keywords import NOTE, NUMERAL
from tokendex.frontends.schema.pydantic import numbers, strings
from tokendex.frontends.schema.pydantic.containers import Containers
from tokendex.frontends.schema.pydantic.demands import attach, merged
from tokendex.frontends.schema.pydantic.fields import Field, computed_keys, keyed
from tokendex.frontends.schema.pydantic.gaps import SIZE_KEYWORDS, added_constraints, gaps
from tokendex.frontends.schema.pydantic.keywords import BOUNDS, Core, any_of, setting
from tokendex.frontends.schema.pydantic.times import temporal
from tokendex.frontends.schema.pydantic.urls import url

# What is demanded beside Pydantic's own JSON Schema of each kind of core schema.
_TIGHTENED = {
    "float": numbers.number,
    "fraction": numbers.fraction,
    "complex": numbers.complex_number,
    "str": strings.text,
}
# What stands in its place.
_REPLACED = {
    **dict.fromkeys(["date", "time", "datetime", "timedelta"], temporal),
    **dict.fromkeys(["url", "multi-host-url"], url),
    "decimal": numbers.decimal,
    "bytes": strings.binary,
    "uuid": strings.uuid,
}
_MOST_FLAGS = 12  # Whose combinations are listed.

# No public method sees a model's fields with their aliases. Any other private name here raises once it is
# gone, but an override would go uncalled in silence.
if not hasattr(GenerateJsonSchema, "_named_required_fields_schema"):
    raise ImportError("this release is unknown to tokendex, which may need an upgrade too")


def tight_schema(annotation: Any) -> JsonSchemaValue:
    try:
        adapter = annotation if isinstance(annotation, TypeAdapter) else TypeAdapter(annotation)
        generator: Any = partial(_Generator, adapter._config)
        schema: JsonSchemaValue = merged(adapter.json_schema(schema_generator=generator))
        return schema
    except Exception as error:  # It runs the user's own hooks, which may raise anything.
        cause = str(error).strip().partition("\n")[0].removesuffix(".")
        raise SchemaError(
            f"Pydantic gives no JSON Schema for {excerpt(annotation)}: {cause}",
            remedy="Pass a dict, JSON text, or a type that TypeAdapter(...).json_schema() takes",
        ) from error


class _Generator(GenerateJsonSchema):
    def __init__(self, config: ConfigDict | None, **options: Any) -> None:
        super().__init__(**options)
        self._adapter_config = config
        self._core_definitions: dict[str, Core] = {}

    def generate(self, schema: Any, mode: JsonSchemaMode = "validation") -> JsonSchemaValue:
        with self._config_wrapper_stack.push(self._adapter_config):  # Pydantic 2.12 does not.
            return super().generate(schema, mode)

    def build_schema_type_to_method(self) -> dict[Any, Any]:
        return super().build_schema_type_to_method() | dict.fromkeys(_REPLACED, self._replaced)

    def _replaced(self, schema: Core) -> JsonSchemaValue:
        return _REPLACED[schema["type"]](schema, self._config.config_dict)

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
        containers = Containers(self._core_definitions, config, self.generate_inner)
        demands = [strings.read_in_python(schema, result)]
        if kind in _TIGHTENED:
            demands.append(_TIGHTENED[kind](schema, config))
        demands += [
            _constraint(*each, schema["schema"], result, config) for each in added_constraints(schema).items()
        ]
        if kind == "chain":
            demands += [self.generate_inner(step) for step in schema["steps"][1:] if _is_transparent(step)]
            if not all(map(_is_transparent, schema["steps"][1:])):
                demands.append({NOTE: "only the first step of a chain of validators is enforced"})
        if "keys_schema" in schema:
            result.pop("propertyNames", None)
            demands.append(containers.keys(schema["keys_schema"]))
            for values in result.pop("patternProperties", {}).values():  # Every key matches the pattern.
                result["additionalProperties"] = values
        if kind in ("set", "frozenset") and "items" in result:
            demands += containers.items(schema, result, self._resolved(result["items"]))
        if (
            kind == "default"
            and setting("validate_default", schema, config)
            and not self._has_valid_default(schema)
        ):
            demands.append({NOTE: "that a default passes validate_default is not enforced"})
        if kind == "tagged-union":
            demands.append(self._discriminator(schema, result))
        if config.get("extra") in (None, "ignore") and "properties" in result:
            for key in computed_keys(schema):
                result["properties"].setdefault(key, {})
        return demands + [{NOTE: gap} for gap in gaps(schema, result, config)]

    def _has_valid_default(self, schema: Any) -> bool:
        """A factory is not run, since it may give another value each time."""
        definitions: list[Any] = list(self._core_definitions.values())
        validator = SchemaValidator(
            core_schema.definitions_schema(schema["schema"], definitions), self._config.core_config(None)
        )
        return "default" in schema and validator.isinstance_python(schema["default"])

    def definitions_schema(self, schema: Any) -> JsonSchemaValue:
        self._core_definitions |= {definition["ref"]: definition for definition in schema["definitions"]}
        return super().definitions_schema(schema)

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        """A default constrains nothing, and one such as the time of import would change the key."""
        return self.generate_inner(schema["schema"])

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().str_schema(schema)
        if "pattern" in result:
            result["pattern"] = strings.own_pattern(schema, self._config.config_dict)
        return result

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().float_schema(schema)
        if texts := numbers.not_finite(schema, self._config.config_dict):
            result |= {"type": ["number", "string"], **any_of({"type": "number"}, {"enum": texts})}
        return result

    def enum_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().enum_schema(schema)
        if issubclass(schema["cls"], Flag):
            values = {0}
            for flag in result["enum"][:_MOST_FLAGS]:
                values |= {value | flag for value in values}
            result["enum"] = sorted(values.union(result["enum"]))
        return result

    def _named_required_fields_schema(
        self, named_required_fields: Sequence[tuple[str, bool, Any]]
    ) -> JsonSchemaValue:
        fields = []
        for name, is_required, core in named_required_fields:
            if core.get("init") is False and self._config.extra == "forbid":  # Its key is an extra one.
                continue
            alone = super()._named_required_fields_schema([(name, is_required, core)])
            fields.append(Field(name, core, is_required, next(iter(alone["properties"].values()), None)))
        result, demands = keyed(fields, self._config.config_dict)
        attach(result, demands)
        return result

    def _discriminator(self, schema: Core, result: JsonSchemaValue) -> JsonSchemaValue:
        """Pydantic needs the tag even where its field has a default."""
        if "oneOf" in result:
            result["anyOf"] = result.pop("oneOf")
        if callable(tag := schema["discriminator"]):
            return {NOTE: "a union's discriminator function is not enforced"}
        paths = [[tag]] if isinstance(tag, str) else tag if isinstance(tag[0], list) else [tag]
        return any_of(*[{"required": path[:1]} for path in paths])


def _is_transparent(step: Core) -> bool:
    """Whether a step of a chain is one that Pydantic adds to put a constraint on a string."""
    return bool(step.get("schema", step)["type"] == "str")


def _constraint(
    name: str, amount: Any, inner: Core, result: JsonSchemaValue, config: Core
) -> JsonSchemaValue:
    """A bound or a length that Pydantic checks on what the inner schema makes of a value."""
    if name in SIZE_KEYWORDS:
        is_encoded = result.get("format") in ("base64", "base64url")
        if not (encoding := "base64" if is_encoded else strings.encoding_of(inner, config)):
            return dict.fromkeys(SIZE_KEYWORDS[name], amount)
        result.pop(SIZE_KEYWORDS[name][0], None)
        return strings.byte_count(encoding, *((amount, None) if name == "min_length" else (0, amount)))
    if (
        result.get("format") == "fraction" and name in BOUNDS
    ):  # Pydantic 2.12 gives a Fraction no bounds of its own.
        return numbers.fraction({name: amount}, config)
    kind = "int" if inner["type"] == "int" else "float"
    demand = numbers.number({"type": kind, name: amount}, {})
    return demand if kind == "int" else {**demand, NUMERAL: dict(demand)}  # For a Decimal.
