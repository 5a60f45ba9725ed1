"""A schema as a Boolean formula over atoms. Equal formulas are one object.

A formula means exactly what its schema does, so it can be negated. Narrowing comes later, when a formula
without negations is turned into text.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from functools import reduce
from itertools import count
from operator import is_, or_
from typing import Any

from tokendex.frontends.schema.values import ANY_TYPE, OBJECT, STRING, identity, types_of

_next_kind = (1 << bit for bit in count()).__next__


class Kind:
    """Each comment gives the arguments. A set of keys is a formula that those keys satisfy.

    Each is a bit of a mask. It is no Enum, whose members take seven times as long to look up in Python 3.11.
    """

    ALL = _next_kind()  # operands
    ANY = _next_kind()  # operands
    ONE = _next_kind()  # operands, of which exactly one holds
    NOT = _next_kind()  # an operand
    RECUR = _next_kind()  # the location of a schema that holds this reference to itself
    TYPE = _next_kind()  # a mask of types
    ENUM = _next_kind()  # the identities of the values
    UNSURE = _next_kind()  # Validators disagree on it, so neither it nor its negation is taken to hold.

    # These hold for every value outside their domain.
    AT_LEAST = _next_kind()  # a count of characters, items or members
    AT_MOST = _next_kind()
    INTEGER = _next_kind()  # whether 1.0 counts as one
    MULTIPLE = _next_kind()  # a Fraction
    ABOVE = _next_kind()  # a Fraction, whether it is left out
    BELOW = _next_kind()
    SPELT = _next_kind()  # a pattern that the numeral matches
    PATTERN = _next_kind()  # a pattern
    FORMAT = _next_kind()  # a name, whether the draft has that format
    BYTES = _next_kind()  # the least and the most bytes in UTF-8; the most may be None
    NUMERAL = _next_kind()  # a formula; the string holds a number that satisfies it
    ITEM = _next_kind()  # a position, what the item there satisfies if there is one
    REST = _next_kind()  # a position, what all items from there on satisfy
    CONTAINS = _next_kind()  # a position, a formula, the least and most items from there that satisfy it
    UNIQUE = _next_kind()
    HAS = _next_kind()  # a key
    MEMBER = _next_kind()  # a key, what its value satisfies if it is there
    EACH = _next_kind()  # a set of keys, what all their values satisfy
    SOME = _next_kind()  # a set of keys, what the value of at least one satisfies

    # Marks. They always hold, and only guide the writing.
    LISTS = _next_kind()  # keys in order, their Listing
    ADMITS = _next_kind()  # a set of keys that a closed object keeps
    DEEPER = _next_kind()  # the place of a recursive reference that was followed
    READ_AS = _next_kind()  # a mask of types that a parser may take the value for. Its domain is empty.


class Listing:
    """What lists some keys. All but the first close an object by default."""

    MENTION, PROPERTIES, CONSTANT = range(3)


Place = tuple[str, str]  # A keyword, and the JSON pointer of the schema that has it.


_NO_VALUES: Mapping[Hashable, Any] = {}


class Formula:
    __slots__ = ("args", "domain", "kind", "kinds", "places", "types", "values")

    def __init__(self, kind: int, args: tuple[Any, ...], domain: int, types: int, kinds: int) -> None:
        self.kind, self.args, self.domain = kind, args, domain
        self.types = types  # No value of another type satisfies it.
        self.kinds = kinds  # At least its own, and those of all that stands under its ALLs and ANYs.
        self.places: tuple[Place, ...] | list[Place] = ()
        self.values: Mapping[Hashable, Any] = _NO_VALUES  # Of an ENUM, by their identities.

    def add_place(self, place: Place) -> None:
        if isinstance(self.places, list):
            self.places.append(place)
        else:
            self.places = [*self.places, place]

    def operands(self, kind: int) -> tuple[Formula, ...]:
        """The formula, seen as an ALL or an ANY."""
        return self.args if self.kind == kind else (self,)


TRUE = Formula(Kind.ALL, (), ANY_TYPE, ANY_TYPE, Kind.ALL)
FALSE = Formula(Kind.ANY, (), ANY_TYPE, 0, Kind.ANY)

# By mask. They have no places, so all compiles can share them.
_OF_TYPES = (FALSE, *[Formula(Kind.TYPE, (n,), ANY_TYPE, n, Kind.TYPE) for n in range(1, ANY_TYPE)], TRUE)

_ALL, _ANY, _NOT, _TYPE = Kind.ALL, Kind.ANY, Kind.NOT, Kind.TYPE  # A global is quicker to look up.
_VACUOUS_IF_TRUE = Kind.MEMBER | Kind.EACH | Kind.ITEM | Kind.REST


class Formulas:
    """The formulas of one compile. Operands keep their order, which decides that of an object's keys."""

    def __init__(self, spend: Callable[[int], None]) -> None:
        self.spend = spend
        self.interrupted: list[Formula] = []  # The strings that a LimitError cut short, innermost first.
        self._known: dict[Hashable, Formula] = {}
        self._terms: dict[tuple[Formula, int], tuple[list[Formula], bool]] = {}
        self._atoms: dict[Formula, tuple[Formula, ...]] = {}

    def _add(self, kind: int, args: tuple[Any, ...], types: int, kinds: int = 0) -> Formula:
        if (formula := self._known.get(key := (kind, args))) is None:
            self.spend(2)
            formula = self._known[key] = Formula(kind, args, ANY_TYPE, types, kind | kinds)
        return formula

    def atom(self, kind: int, domain: int, *args: Any) -> Formula:
        if (kind & _VACUOUS_IF_TRUE and args[1] is TRUE) or (kind == Kind.AT_LEAST and args[0] <= 0):
            return TRUE
        if (formula := self._known.get(key := (kind, args, domain))) is None:
            self.spend(2)
            formula = self._known[key] = Formula(kind, args, domain, ANY_TYPE, kind)
        return formula

    def listing(self, mark: Formula, kind: int, arguments: Iterable[tuple[Any, ...]]) -> Formula:
        """`all` of a LISTS and of a HAS or a MEMBER for each of these arguments, which all differ."""
        known, atoms = self._known.setdefault, [mark]
        for args in arguments:
            if args[-1] is not TRUE:
                atoms.append(known((kind, args, OBJECT), Formula(kind, args, OBJECT, ANY_TYPE, kind)))
        self.spend(2 * len(atoms))
        return self._add(_ALL, tuple(atoms), ANY_TYPE, mark.kind | kind) if len(atoms) > 1 else mark

    def of_type(self, types: int) -> Formula:
        return _OF_TYPES[types]

    def enum(self, values: Collection[Any]) -> Formula:
        if not values:
            return FALSE
        types = types_of(values)
        by_identity = dict(zip(values if types == STRING else map(identity, values), values, strict=True))
        self.spend(1 + len(by_identity))
        formula = self._add(Kind.ENUM, tuple(by_identity), types)
        formula.values = formula.values or by_identity
        return formula

    def negate(self, formula: Formula) -> Formula:
        if formula is TRUE or formula is FALSE:
            return FALSE if formula is TRUE else TRUE
        if formula.kind == Kind.NOT:
            operand: Formula = formula.args[0]
            return operand
        if formula.kind == Kind.TYPE:
            return self.of_type(ANY_TYPE - formula.types)
        return self._add(Kind.NOT, (formula,), ANY_TYPE)

    def all(self, operands: Iterable[Formula]) -> Formula:
        flat: dict[Formula, None] = {}
        types, kinds = ANY_TYPE, 0
        for operand in operands:
            types &= operand.types
            kinds |= operand.kinds
            if operand.kind == _ALL:
                for inner in operand.args:
                    flat[inner] = None
            else:
                flat[operand] = None
        self.spend(2 + len(flat) // 3)
        if len(args := tuple(flat)) < 2:
            return args[0] if args else TRUE
        if not types or (kinds & _NOT and _has_opposites(args)):
            return FALSE
        return self._add(_ALL, args, types, kinds)

    def any(self, operands: Iterable[Formula]) -> Formula:
        flat: dict[Formula, None] = {}
        types = kinds = 0
        for operand in operands:
            types |= operand.types
            kinds |= operand.kinds
            if operand.kind == _ANY:
                for inner in operand.args:
                    flat[inner] = None
            else:
                flat[operand] = None
        self.spend(2 + len(flat) // 3)
        if len(args := tuple(flat)) < 2:
            return args[0] if args else FALSE
        return TRUE if TRUE in flat else self._add(_ANY, args, types, kinds)

    def restricted(self, formula: Formula, domain: int) -> Formula:
        """An ALL of types and plain atoms, for the values of one of its types."""
        args = tuple([part for part in formula.args if part.domain & domain and part.kind != _TYPE])
        if len(args) < 2:
            return args[0] if args else TRUE
        return self._add(_ALL, args, ANY_TYPE, formula.kinds & ~_TYPE)

    def one(self, operands: Iterable[Formula]) -> Formula:
        possible = tuple(operand for operand in operands if operand is not FALSE)
        if len(possible) < 2:
            return self.any(possible)
        return self._add(Kind.ONE, possible, reduce(or_, [operand.types for operand in possible]))

    def atoms(self, formula: Formula) -> tuple[Formula, ...]:
        """What stands under the formula's ALLs and ANYs."""
        if formula.kind > _ANY:
            return (formula,)
        if formula.kinds & (_ALL | _ANY) == formula.kind:
            return formula.args
        if formula not in self._atoms:
            found = tuple(dict.fromkeys([atom for part in formula.args for atom in self.atoms(part)]))
            self.spend(len(formula.args) // 4 + len(found) // 4)
            self._atoms[formula] = found
        return self._atoms[formula]

    def substitute(self, formula: Formula, change: Callable[[Formula], Formula]) -> Formula:
        """The formula with each of its `atoms` changed."""
        atoms = self.atoms(formula)
        self.spend(3 + 2 * len(atoms) // 3)
        done = {atom: change(atom) for atom in atoms}
        if all(map(is_, atoms, done.values())):
            return formula
        return self._rebuild(formula, done)

    def _rebuild(self, part: Formula, done: dict[Formula, Formula]) -> Formula:
        if part not in done:
            operands = [done.get(operand) or self._rebuild(operand, done) for operand in part.args]
            self.spend(1 + len(operands) // 4)
            done[part] = self.all(operands) if part.kind == Kind.ALL else self.any(operands)
        return done[part]

    def terms(self, formula: Formula, most: int) -> tuple[list[Formula], bool]:
        """At most so many conjunctions of atoms that each imply the formula, and whether they cover it."""
        if formula.kind > Kind.ANY:
            return [formula], True
        if (formula, most) not in self._terms:
            self._terms[formula, most] = self._expand(formula, most)
        return self._terms[formula, most]

    def _expand(self, formula: Formula, most: int) -> tuple[list[Formula], bool]:
        terms, whole = [TRUE] if formula.kind == Kind.ALL else [], True
        for operand in formula.args:
            others, covers = self.terms(operand, most)
            self.spend(3 + len(terms))
            if formula.kind == Kind.ALL:
                others, terms = [self.all((term, other)) for term in terms for other in others], []
            terms = [term for term in dict.fromkeys(terms + others) if term is not FALSE]
            whole = whole and covers and len(terms) <= most
            if len(terms) > most:
                terms = sorted(terms, key=lambda term: len(term.operands(Kind.ALL)))[:most]
        return terms, whole


def _has_opposites(operands: tuple[Formula, ...]) -> bool:
    held = set(operands)
    return any(held.issuperset(each.args[0].operands(_ALL)) for each in operands if each.kind == _NOT)


def count_bounds(projection: Formula) -> tuple[int, int | None]:
    """The least and the most characters, items or members that a projection demands in every case."""
    least, most = 0, None
    for part in projection.operands(Kind.ALL):
        if part.kind == Kind.AT_LEAST:
            least = max(least, part.args[0])
        elif part.kind == Kind.AT_MOST and (most is None or part.args[0] < most):
            most = part.args[0]
    return least, most
