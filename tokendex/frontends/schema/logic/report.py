"""What the translator tells the user: notes on what it narrows, and errors for what it refuses."""

import json
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple, Unpack

from tokendex.errors import LIKELY_MISTAKE, Parts, SchemaError
from tokendex.frontends.schema.logic.formula import Formula, Place
from tokendex.frontends.schema.logic.origins import Origins

_MOST_PLACES = 3


def subject_name(keyword: str) -> str:
    return f"'{keyword}'" if keyword and not keyword.startswith("x-tokendex-") else "the schema"


def schema_error(at: Place, cause: str, **parts: Unpack[Parts]) -> SchemaError:
    """The cause goes on from the keyword, or from "The schema" where there is none."""
    parts |= {"subject": _capitalised(subject_name(at[0])), "place": at[1]}
    return SchemaError(cause, **parts)


def as_written(value: object) -> str:
    """The start of a value of the schema, as its author knows it."""
    if isinstance(value, str | Decimal):
        return (repr(value) if isinstance(value, str) else str(value))[:80]
    return json.dumps(value, ensure_ascii=False, default=float)[:80]


def malformed(place: Place, expected: str, found: object) -> SchemaError:
    return schema_error(place, f"must be {expected}, not {as_written(found)}", remedy="Correct the schema")


def refusal(place: Place, cause: str, remedy: str, detail: str = "") -> SchemaError:
    rest = f"and validate the output, or {remedy}"
    return schema_error(
        place,
        f"cannot be enforced{cause}",
        detail=detail,
        remedy=f'Pass ignore=["{place[0]}"] {rest}',
        client_remedy=f"Drop that keyword {rest}",
    )


def places_of(atoms: Iterable[Formula]) -> list[Place]:
    return [place for atom in atoms for place in atom.places]


class _Note(NamedTuple):
    is_mistake: bool
    text: str
    option: str = ""
    pointer: str = ""  # Of a note that the schema itself holds.


class Notes:
    """One note for each kind of narrowing or of likely mistake, with the places where it applies."""

    def __init__(self, origins: Origins) -> None:
        self.writing: list[Formula] = []  # The values being written, outermost first. An error leaves them.
        self._origins = origins
        self._notes: dict[_Note, dict[Place, None]] = {}

    def add(self, text: str, places: Iterable[Place] = (), option: str = "") -> None:
        """With no places, it names what is being written. A remedy that names an option goes apart."""
        named: Sequence[Place] = list(places)
        if self.writing and named:
            named = self._origins.places_in(self.writing[-1], named)
        elif self.writing:
            named = [("", self._origins.pointer(reversed(self.writing)) or "#")]
        self._notes.setdefault(_Note(False, text, option), {}).update(dict.fromkeys(named))

    def add_own(self, text: object, pointer: str) -> None:
        self._notes[_Note(False, str(text), pointer=pointer)] = {}

    def add_mistake(self, text: str, places: Iterable[Place] = ()) -> None:
        self._notes.setdefault(_Note(True, text), {}).update(dict.fromkeys(places))

    def texts(self, *, as_templates: bool = False, with_options: bool = True) -> tuple[str, ...]:
        """A template is for a schema that a structure holds: `placed_notes` says where its root is."""
        if not self._notes:
            return ()
        notes = sorted(self._notes.items(), key=lambda item: item[0].is_mistake)
        return tuple(_sentence(note, list(places), as_templates, with_options) for note, places in notes)


def _sentence(note: _Note, places: list[Place], is_template: bool, with_option: bool) -> str:
    text = f"{note.text}; {note.option}" if note.option and with_option else note.text
    names = [(f"{subject_name(keyword)} at ", pointer) for keyword, pointer in places[:_MOST_PLACES]]
    names += [("at ", note.pointer)] if note.pointer else []
    outer = ""
    if is_template:
        outer = "" if any(pointer.startswith("#") for _, pointer in names) else "At ${root}: "
        text, names = _escaped(text), [(_escaped(name), _rooted(pointer)) for name, pointer in names]
    where = ", ".join(map("".join, names))
    more = f" and {len(places) - _MOST_PLACES} more" if len(places) > _MOST_PLACES else ""
    text = f"{where}{more}{',' if note.pointer else ':'} {text}." if where else f"{text}."
    return LIKELY_MISTAKE + outer + text if note.is_mistake else outer + _capitalised(text)


def _escaped(text: str) -> str:
    return text.replace("$", "$$")


def _rooted(pointer: str) -> str:
    return "${root}" + _escaped(pointer[1:]) if pointer.startswith("#") else _escaped(pointer)


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
