"""What a formula demands of the values of one type, with every negation pushed down to the atoms.

A projection is made of ALL, ANY and atoms. Only an atom that has no opposite stands under a NOT.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from tokendex.frontends.schema.logic.formula import FALSE, TRUE, Formula, Formulas, Kind, Listing
from tokendex.frontends.schema.logic.report import schema_error
from tokendex.frontends.schema.values import ARRAY, CONTAINERS, NUMBER, OBJECT, identity, type_of

_NEEDS_WORK = Kind.ANY | Kind.ONE | Kind.NOT | Kind.RECUR | Kind.ENUM | Kind.NUMERAL


# The pairs of positions whose projections on a type may both hold.
Overlaps = Callable[[Sequence[Formula], int], list[tuple[int, int]]]


class Projections:
    def __init__(self, formulas: Formulas, overlaps: Overlaps | None) -> None:
        """Without `overlaps`, a ONE holds wherever it might, and so the projections admit too much."""
        self._formulas, self._overlaps = formulas, overlaps
        self._known: dict[tuple[Formula, int, bool], Formula] = {}
        self.following: list[Formula] = []  # The recursive references that are being projected.
        self.exclusive: set[Formula] = set()  # The ANYs that came from a ONE.

    def project(self, formula: Formula, domain: int, positive: bool = True) -> Formula:
        """The formula or, if not positive, its negation, for values of one type."""
        if not formula.types & domain:
            return FALSE if positive else TRUE
        if not formula.domain & domain or formula.kind == Kind.TYPE:
            return TRUE if positive else FALSE
        if positive and not formula.kinds & _NEEDS_WORK and formula.kind != Kind.ALL:
            return formula
        key = formula, domain, positive
        projection = self._known.get(key)
        if projection is None:
            self._formulas.spend(4 + len(formula.args))
            projection = self._known[key] = self._project(formula, domain, positive)
        return projection

    def _project(self, formula: Formula, domain: int, positive: bool) -> Formula:
        formulas, kind = self._formulas, formula.kind
        if positive and not formula.kinds & _NEEDS_WORK:
            return formulas.restricted(formula, domain)
        if kind == Kind.ALL or kind == Kind.ANY:
            parts = [self.project(operand, domain, positive) for operand in formula.args]
            return formulas.all(parts) if (kind == Kind.ALL) == positive else formulas.any(parts)
        if kind == Kind.NOT:
            return self.project(formula.args[0], domain, not positive)
        if kind == Kind.ONE:
            return self._one([branch for branch in formula.args if branch.types & domain], domain, positive)
        if kind == Kind.RECUR:
            return self._follow(formula, domain, positive)
        if kind == Kind.ENUM and formula.types != domain:
            formula = formulas.enum([value for value in formula.values.values() if type_of(value) == domain])
        if kind == Kind.NUMERAL:
            formula = formulas.atom(kind, domain, self.project(formula.args[0], NUMBER))
        return formula if positive else self._opposite(formula, domain)

    def _follow(self, reference: Formula, domain: int, positive: bool) -> Formula:
        location, place = reference.args[0], reference.places[0]
        if reference in self.following:
            cause = "leads back to itself without entering an array or an object, so it never ends"
            raise schema_error(place, cause, remedy="Break the cycle")
        self.following.append(reference)
        try:
            target = self.project(location.formula, domain, positive)
        finally:
            self.following.pop()
        if domain & CONTAINERS:
            mark = self._formulas.atom(Kind.DEEPER, CONTAINERS, place)
            return self._formulas.all((mark, target))
        return target

    def _one(self, branches: list[Formula], domain: int, positive: bool) -> Formula:
        formulas = self._formulas
        holding = [self.project(branch, domain) for branch in branches]
        if self._overlaps is None:
            return formulas.any(holding) if positive else TRUE
        if all(part.kind == Kind.ENUM for part in holding):  # Labelled constants come by the thousand.
            counts = Counter(key for part in holding for key in part.args)
            values = [value for part in holding for value in part.values.values()]
            lone = formulas.enum([value for value in values if counts[identity(value)] == 1])
            return lone if positive else formulas.negate(lone)
        overlaps = self._overlaps(holding, domain)
        if not positive:
            none = formulas.all([self.project(branch, domain, False) for branch in branches])
            return formulas.any([none, *[formulas.all((holding[i], holding[j])) for i, j in overlaps]])
        parts = [[part] for part in holding]
        for first, second in overlaps:
            parts[first].append(self.project(branches[second], domain, False))
            parts[second].append(self.project(branches[first], domain, False))
        result = formulas.any(map(formulas.all, parts))
        self.exclusive.add(result)
        return result

    def _opposite(self, atom: Formula, domain: int) -> Formula:
        formulas, args = self._formulas, atom.args

        def make(kind: int, *args: object) -> Formula:
            made = formulas.atom(kind, domain, *args)
            if made is not TRUE and not made.places:
                made.places = tuple(atom.places)
            return made

        match atom.kind:
            case Kind.UNSURE:
                return atom
            case Kind.LISTS | Kind.ADMITS | Kind.DEEPER:
                return FALSE
            case Kind.AT_LEAST:
                return make(Kind.AT_MOST, args[0] - 1)
            case Kind.AT_MOST:
                return make(Kind.AT_LEAST, args[0] + 1)
            case Kind.ABOVE | Kind.BELOW:
                return make(Kind.BELOW if atom.kind == Kind.ABOVE else Kind.ABOVE, args[0], not args[1])
            case Kind.HAS:
                return make(Kind.MEMBER, args[0], FALSE)
            case Kind.MEMBER:
                return formulas.all(
                    (make(Kind.HAS, args[0]), make(Kind.MEMBER, args[0], formulas.negate(args[1])))
                )
            case Kind.EACH | Kind.SOME:
                return make(
                    Kind.SOME if atom.kind == Kind.EACH else Kind.EACH, args[0], formulas.negate(args[1])
                )
            case Kind.ITEM:
                there = make(Kind.AT_LEAST, args[0] + 1)
                return formulas.all((there, make(Kind.ITEM, args[0], formulas.negate(args[1]))))
            case Kind.REST:
                return make(Kind.CONTAINS, args[0], formulas.negate(args[1]), 1, None)
            case Kind.CONTAINS:
                start, item, least, most = args
                fewer = make(Kind.CONTAINS, start, item, 0, least - 1) if least else FALSE
                more = FALSE if most is None else make(Kind.CONTAINS, start, item, most + 1, None)
                return formulas.any((fewer, more))
        return formulas.negate(atom)

    def without_constants(self, projection: Formula, domain: int) -> Formula:
        """The same projection of arrays or objects, with each constant stated by its parts."""

        def change(atom: Formula) -> Formula:
            positive = atom.kind != Kind.NOT
            enum = atom if positive else atom.args[0]
            if enum.kind != Kind.ENUM:
                return atom
            return self.project(self._formulas.any(map(self._parts, enum.values.values())), domain, positive)

        return self._formulas.substitute(projection, change)

    def _parts(self, value: list[object] | dict[str, object]) -> Formula:
        formulas, atom = self._formulas, self._formulas.atom
        if isinstance(value, list):
            parts = [atom(Kind.ITEM, ARRAY, index, formulas.enum([item])) for index, item in enumerate(value)]
            parts += atom(Kind.AT_LEAST, ARRAY, len(value)), atom(Kind.AT_MOST, ARRAY, len(value))
        else:
            parts = [atom(Kind.LISTS, OBJECT, tuple(value), Listing.CONSTANT)]
            parts.append(atom(Kind.EACH, OBJECT, formulas.negate(formulas.enum(value)), FALSE))
            for key, member in value.items():
                parts += atom(Kind.HAS, OBJECT, key), atom(Kind.MEMBER, OBJECT, key, formulas.enum([member]))
        return formulas.all(parts)
