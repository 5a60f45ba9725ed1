"""From formulas back to the subschemas that the user wrote.

Equal formulas are one object, so an atom lists every place that has its keyword with the same argument. What
is being written tells which of those places are meant.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from tokendex.concurrency import cached_property
from tokendex.frontends.schema.logic.formula import FALSE, TRUE, Formula, Kind, Place

_CONNECTIVES = Kind.ALL | Kind.ANY | Kind.ONE | Kind.NOT
_MOST_STEPS = 200_000  # This work is outside the limits. Beyond it, every place of an atom is named.


class Origins:
    def __init__(self, subschemas: Callable[[], Mapping[str, Formula]]) -> None:
        """`subschemas` gives what was read, by pointer. Most compiles never call it."""
        self._subschemas = subschemas
        self._known_parts: dict[Formula, frozenset[Formula]] = {}
        self._steps = 0

    @cached_property
    def _formulas(self) -> Mapping[str, Formula]:
        return self._subschemas()

    @cached_property
    def _pointers(self) -> dict[Formula, str]:
        read = reversed(list(self._formulas.items()))
        return {formula: pointer for pointer, formula in read if formula is not TRUE and formula is not FALSE}

    def pointer(self, formulas: Iterable[Formula]) -> str | None:
        """Of the first formula that is a whole subschema."""
        return next(filter(None, map(self._pointers.get, formulas)), None)

    def places_in(self, formula: Formula, places: Sequence[Place]) -> Sequence[Place]:
        """Those whose subschemas the formula is made of, or all of them if that cannot be told."""
        if len(places) < 2 or self._steps > _MOST_STEPS:
            return places
        self._steps += len(places)
        owners = {place: self._formulas[place[1]] for place in places if place[1] in self._formulas}
        if exact := [place for place, owner in owners.items() if owner is formula]:
            return exact
        whole, found = self._parts(formula), []
        for place, owner in owners.items():
            if self._steps > _MOST_STEPS:
                return places
            if self._parts(owner) <= whole:
                found.append(place)
        return found or places

    def _parts(self, formula: Formula) -> frozenset[Formula]:
        """The atoms that speak of the value itself."""
        if formula not in self._known_parts:
            pending, seen = [formula], {formula}
            for part in pending:
                inner = part.args if part.kind & _CONNECTIVES else ()
                if part.kind == Kind.RECUR:
                    inner = (part.args[0].formula,)
                pending += [each for each in inner if each not in seen]
                seen.update(inner)
            self._steps += len(pending)
            self._known_parts[formula] = frozenset(part for part in seen if not part.kind & _CONNECTIVES)
        return self._known_parts[formula]
