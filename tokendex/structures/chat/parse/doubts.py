"""Values that could be a string or of another type. The whole schema decides, as in a `oneOf` or a `not`."""

import json
from functools import lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

from tokendex.errors import TokendexError
from tokendex.frontends.schema import describe_schema
from tokendex.index import Index
from tokendex.structures.chat.trial import accepts, byte_index
from tokendex.structures.tags import json_schema

_MOST_READINGS = 64


class Doubt(NamedTuple):
    holder: Any  # The array or the object that has the value, as the other type.
    place: int | str
    text: str


def settle(arguments: dict[str, Any], doubts: list[Doubt], schema: object) -> None:
    """Change them to the first reading that is valid, if one is."""
    if not doubts or (index := _index(describe_schema(schema, {})[0])) is None:
        return
    options = [(holder[place], text) for holder, place, text in doubts]
    first = [value for value, _ in options]
    for values in *islice(product(*options), _MOST_READINGS), first:
        for doubt, value in zip(doubts, values, strict=True):
            doubt.holder[doubt.place] = value
        if accepts(index, json.dumps(arguments)):
            return


@lru_cache(maxsize=64)
def _index(schema: str) -> Index | None:
    try:
        return byte_index(json_schema(schema, any_order=True), additional_properties=True)
    except TokendexError:  # It needs options that only its structure was given.
        return None
