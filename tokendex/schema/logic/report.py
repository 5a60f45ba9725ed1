"""What the translator tells the user: notes on what it narrows, and errors for what it refuses."""

from __future__ import annotations

from collections.abc import Iterable

from tokendex.errors import LIKELY_MISTAKE, SchemaError
from tokendex.schema.logic.formula import Formula, Place

_MOST_PLACES = 3


def _name(place: Place) -> str:
    return f"'{place[0]}' at {place[1]}"


def malformed(place: Place, expected: str, found: object) -> SchemaError:
    return SchemaError(f"{_name(place)} must be {expected}, not {found!r:.80}. Correct the schema.")


def refusal(place: Place, cause: str, remedy: str) -> SchemaError:
    return SchemaError(
        f'{_name(place)} cannot be enforced{cause}. Pass ignore=["{place[0]}"] and validate the output, '
        f"or {remedy}."
    )


def places_of(atoms: Iterable[Formula]) -> list[Place]:
    return [place for atom in atoms for place in atom.places]


class Notes:
    """One note for each kind of narrowing, with the places where it applies."""

    def __init__(self) -> None:
        self._places: dict[str, dict[Place, None]] = {}
        self._mistakes: dict[str, dict[Place, None]] = {}

    def add(self, text: str, places: Iterable[Place] = ()) -> None:
        self._places.setdefault(text, {}).update(dict.fromkeys(places))

    def add_mistake(self, text: str, places: Iterable[Place] = ()) -> None:
        self._mistakes.setdefault(text, {}).update(dict.fromkeys(places))

    def texts(self) -> list[str]:
        narrowings = [_sentence(text, list(places)) for text, places in self._places.items()]
        mistakes = [_sentence(text, list(places)) for text, places in self._mistakes.items()]
        return [text[0].upper() + text[1:] for text in narrowings] + [
            LIKELY_MISTAKE + text for text in mistakes
        ]


def _sentence(text: str, places: list[Place]) -> str:
    names = ", ".join(map(_name, places[:_MOST_PLACES]))
    more = f" and {len(places) - _MOST_PLACES} more" if len(places) > _MOST_PLACES else ""
    return f"{names}{more}: {text}." if names else f"{text}."
