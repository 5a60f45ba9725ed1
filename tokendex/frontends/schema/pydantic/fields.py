"""The keys under which Pydantic reads the fields of a model, a dataclass or a TypedDict."""

from collections.abc import Sequence
from typing import NamedTuple

from tokendex.frontends.schema.keywords import NOTE
from tokendex.frontends.schema.pydantic.keywords import Core, Schema, all_of, any_of

Path = tuple[str | int, ...]


class Field(NamedTuple):
    name: str
    core: Core
    is_required: bool
    schema: Schema | None  # None if it is hidden from the JSON Schema.


def _paths(field: Field, config: Core) -> list[Path]:
    """Where Pydantic looks for the field, in order."""
    alias = field.core.get("validation_alias")
    if alias is None or config.get("validate_by_alias") is False:
        return [(field.name,)]
    paths = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
    by_name = config.get("validate_by_name", config.get("populate_by_name"))
    return list(dict.fromkeys([*map(tuple, paths), *([(field.name,)] if by_name else [])]))


def _placed(path: Path, schema: Schema, is_required: bool) -> Schema:
    """The values that hold the schema's at the end of the path."""
    for step in reversed(path):
        if isinstance(step, str):
            schema = {"type": "object", "properties": {step: schema}, "required": [step] * is_required}
        elif step >= 0:
            before: list[Schema] = [{}] * step
            schema = {"type": "array", "prefixItems": [*before, schema], "minItems": (step + 1) * is_required}
        else:
            note = "of a list that an alias path reads from the end, every item has the field's type"
            schema = {"type": "array", "items": schema, "minItems": -step * is_required, NOTE: note}
    return schema


def keyed(fields: Sequence[Field], config: Core) -> tuple[Schema, list[Schema]]:
    """The object's schema, and further demands on it.

    Where fields have several names, an object keeps to one naming: all by their first aliases, all by their
    own names, and so on. A model that mixes them is led to another key, but loses no value.
    """
    demands: list[Schema] = [
        {NOTE: f"the field {field.name} is hidden from the JSON Schema, so it is never produced"}
        for field in fields
        if field.schema is None and field.is_required
    ]
    paths = {field.name: _paths(field, config) for field in fields}
    shown = [(field, field.schema, paths[field.name]) for field in fields if field.schema is not None]
    readers: dict[str, list[Schema]] = {}
    for field, schema, choices in shown:
        for head, *rest in choices:
            readers.setdefault(str(head), []).append(_placed(tuple(rest), schema, field.is_required))
    properties = {key: all_of(*schemas) for key, schemas in readers.items()}

    def naming(position: int, preferred: str | None = None) -> tuple[Path, ...]:
        def path(field: Field, choices: list[Path]) -> Path:
            wish = (field.core.get(preferred) or field.name,) if preferred else None
            return wish if wish in choices else choices[min(position, len(choices) - 1)]

        return tuple(path(field, choices) for field, _, choices in shown)

    most = max([len(choices) for *_, choices in shown], default=1)
    namings = dict.fromkeys([*map(naming, range(most)), naming(0, "name"), naming(0, "serialization_alias")])
    options: list[Schema] = []
    for chosen in namings:
        heads = [(str(path[0]), field) for path, (field, *_) in zip(chosen, shown, strict=True)]
        option: Schema = {"type": "object", "properties": {key: properties[key] for key, _ in heads}}
        if required := list(dict.fromkeys(key for key, field in heads if field.is_required)):
            option["required"] = required
        if unused := [key for key in properties if key not in option["properties"]]:
            option["propertyNames"] = {"not": {"enum": unused}}
        options.append(option)
    result = options[0]
    if len(options) > 1:
        # Hooks look for the first naming's types here. Each naming lists its keys, for their order.
        result = {"type": "object", "properties": (first := result["properties"])}
        for option in options:
            option["properties"] = {
                key: {} if key in first else each for key, each in option["properties"].items()
            }
        demands.append(any_of(*options))

    # A field's other names must not come as extra keys, where any value would do.
    names = [str(key) for name, choices in paths.items() for key in (name, *[path[0] for path in choices])]
    if others := [key for key in dict.fromkeys(names) if key not in properties]:
        demands.append({"propertyNames": {"not": {"enum": others}}})
    return result, demands


def computed_keys(schema: Core) -> list[str]:
    """A dump holds them, and validation passes over them."""
    fields = schema.get("computed_fields") or ()
    return [key for field in fields for key in (field["property_name"], field.get("alias")) if key]
