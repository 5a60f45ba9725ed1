"""What Pydantic takes for the keys of a dict and for the items of a set."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from tokendex.frontends.schema.keywords import NOTE, NUMERAL
from tokendex.frontends.schema.pydantic.keywords import Core, Schema, alternatives, any_of
from tokendex.frontends.schema.pydantic.numbers import not_finite_keys
from tokendex.frontends.schema.pydantic.strings import changes_text

_READ_NUMERALS = ("int", "float", "decimal", "date", "datetime")
_UNHASHABLE = ("any", "list", "set", "deque", "dict", "ordered-dict", "counter", "typed-dict", "json")


@dataclass
class Containers:
    definitions: Mapping[str, Core]
    config: Core
    generate: Callable[[Core], Schema]

    def _alternatives(self, schema: Core, seen: frozenset[str] = frozenset()) -> Iterator[Core]:
        for each in alternatives(schema):
            if (name := each.get("schema_ref")) is None:
                yield each
            elif name not in seen:
                yield from self._alternatives(self.definitions[name], seen | {name})

    def keys(self, keys: Core) -> Schema:
        """A key is a string, from which Pydantic also reads numbers and booleans."""
        key = self.generate(keys)
        if key in ({}, {"type": "string"}):
            return {}
        choices, texts = [key], list[str]()
        for each in self._alternatives(keys):
            kind, flags = each["type"], each.get("expected", (True, False))
            if kind in _READ_NUMERALS or each.get("sub_type") in ("int", "float"):
                choices.append({NUMERAL: {"allOf": [key, self.generate(each)]}})
            if kind == "bool" or (kind == "literal" and all(isinstance(flag, bool) for flag in flags)):
                texts += [str(flag).lower() for flag in flags]
            if kind == "float" and each is keys:
                texts += not_finite_keys(each, self.config)
        return {"propertyNames": any_of(*choices, *([{"enum": texts}] if texts else []))}

    def items(self, schema: Core, result: Schema, items: Schema) -> list[Schema]:
        """Pydantic drops an item that comes twice, so items must differ only where they are counted."""
        values = [True, False] if items.get("type") == "boolean" else items.get("enum", [])
        # To Python, 1 and True are one item.
        if 0 < len(values) == len({value for value in values if not isinstance(value, list | dict)}):
            return []
        is_counted = schema.get("min_length", 0) > 1
        if not is_counted:
            result.pop("uniqueItems", None)
        demands: list[Schema] = [] if items else [{"items": {"not": {"type": ["array", "object"]}}}]
        if items and not self._is_hashable(schema["items_schema"], set()):
            demands.append({NOTE: "that the items of a set can be hashed is not enforced"})
        item = schema.get("items_schema", {})
        if is_counted and (item.get("type") not in ("int", "str") or changes_text(item, self.config)):
            demands.append({NOTE: "items that Pydantic reads as one each count towards the set's min_length"})
        return demands

    def _is_hashable(self, schema: Core, seen: set[int]) -> bool:
        for each in self._alternatives(schema):
            if id(each) in seen:
                continue
            seen.add(id(each))
            if each["type"] in _UNHASHABLE or getattr(each.get("cls"), "__hash__", id) is None:
                return False
            if not all(self._is_hashable(part, seen) for part in _parts(each)):
                return False
        return True


def _parts(schema: Core) -> Iterator[Core]:
    """The schemas of the values that a value holds."""
    for name in "schema", "items_schema", "arguments_schema", "fields", "choices":
        inner = schema.get(name, ())
        is_one = isinstance(inner, Mapping) and isinstance(inner.get("type"), str)
        parts = [inner] if is_one else inner.values() if isinstance(inner, Mapping) else inner
        yield from [part if "type" in part else part["schema"] for part in parts if isinstance(part, Mapping)]
