"""What the translator tells the user: notes on what it narrows, and errors for what it refuses."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from decimal import Decimal

from tokendex.errors import LIKELY_MISTAKE, SchemaError
from tokendex.frontends.schema.logic.formula import Formula, Place
from tokendex.frontends.schema.logic.origins import Origins

_MOST_PLACES = 3


def place_name(place: Place) -> str:
    keyword, pointer = place
    is_the_users = keyword and not keyword.startswith("x-tokendex-")
    return f"'{keyword}' at {pointer}" if is_the_users else f"the schema at {pointer}"


def as_written(value: object) -> str:
    """The start of a value of the schema, as its author knows it."""
    if isinstance(value, str | Decimal):
        return (repr(value) if isinstance(value, str) else str(value))[:80]
    return json.dumps(value, ensure_ascii=False, default=float)[:80]


def malformed(place: Place, expected: str, found: object) -> SchemaError:
    return SchemaError(
        f"{place_name(place)} must be {expected}, not {as_written(found)}. Correct the schema."
    )


def refusal(place: Place, cause: str, remedy: str) -> SchemaError:
    return SchemaError(
        f'{place_name(place)} cannot be enforced{cause}. Pass ignore=["{place[0]}"] and validate the output, '
        f"or {remedy}."
    )


def places_of(atoms: Iterable[Formula]) -> list[Place]:
    return [place for atom in atoms for place in atom.places]


class Notes:
    """One note for each kind of narrowing or of likely mistake, with the places where it applies."""

    def __init__(self, origins: Origins) -> None:
        self.writing: list[Formula] = []  # The values that are being written, from the outermost in.
        self._origins = origins
        self._narrowings: dict[str, dict[Place, None]] = {}
        self._mistakes: dict[str, dict[Place, None]] = {}

    def add(self, text: str, places: Iterable[Place] = ()) -> None:
        """The text is a clause, then "; " and a remedy. With no places, it names what is being written."""
        named: Sequence[Place] = list(places)
        if self.writing and named:
            named = self._origins.places_in(self.writing[-1], named)
        elif self.writing:
            named = [("", self._origins.pointer(reversed(self.writing)) or "#")]
        self._narrowings.setdefault(text, {}).update(dict.fromkeys(named))

    def add_mistake(self, text: str, places: Iterable[Place] = ()) -> None:
        self._mistakes.setdefault(text, {}).update(dict.fromkeys(places))

    def texts(self) -> list[str]:
        narrowings = [_sentence(text, list(places)) for text, places in self._narrowings.items()]
        mistakes = [_sentence(text, list(places)) for text, places in self._mistakes.items()]
        return [text[0].upper() + text[1:] for text in narrowings] + [
            LIKELY_MISTAKE + text for text in mistakes
        ]


def _sentence(text: str, places: list[Place]) -> str:
    names = ", ".join(map(place_name, places[:_MOST_PLACES]))
    more = f" and {len(places) - _MOST_PLACES} more" if len(places) > _MOST_PLACES else ""
    return f"{names}{more}: {text}." if names else f"{text}."
