"""Reasoning on formulas: whether a value satisfies one, which values can, and proofs that none does."""

import math
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import combinations
from typing import Any
from weakref import proxy

from tokendex.frontends.schema.logic.formula import FALSE, TRUE, Formula, Formulas, Kind
from tokendex.frontends.schema.logic.projection import Projections
from tokendex.frontends.schema.values import (
    ARRAY,
    BOOLEAN,
    NULL,
    NUMBER,
    OBJECT,
    STRING,
    TYPES,
    identity,
    type_of,
    with_integers_as,
)

Verdict = bool | None  # None: validators may disagree, or we cannot tell.

_MOST_PROOF_DEPTH = 4
_FEW_BRANCHES = 6
_MOST_INTEGERS = 256
_MAY_BE_FINITE = Kind.ALL | Kind.ANY | Kind.ENUM
_COMPARISONS = {
    (Kind.ABOVE, False): operator.ge,
    (Kind.ABOVE, True): operator.gt,
    (Kind.BELOW, False): operator.le,
    (Kind.BELOW, True): operator.lt,
}


class Demands:
    """A projection on objects, split into what it demands in every case and the rest."""

    __slots__ = ("each", "marks", "members", "required", "rest", "values")

    def __init__(self, projection: Formula) -> None:
        self.required: dict[str, None] = {}
        self.members: dict[str, list[Formula]] = {}
        self.each: list[Formula] = []
        self.marks: list[Formula] = []
        self.rest: list[Formula] = []
        self.values: dict[str, Formula] = {}  # Of `Logic.member`.
        members, member, has = self.members, Kind.MEMBER, Kind.HAS
        for part in projection.operands(Kind.ALL):
            if part.kind == member:
                key, value = part.args
                members.setdefault(key, []).append(value)
            elif part.kind == has:
                self.required[part.args[0]] = None
            elif part.kind >= Kind.LISTS:
                self.marks.append(part)
            else:
                (self.each if part.kind == Kind.EACH else self.rest).append(part)


def _unless(decisive: bool, verdicts: Iterable[Verdict]) -> Verdict:
    result: Verdict = not decisive
    for verdict in verdicts:
        if verdict is decisive:
            return decisive
        if verdict is None:
            result = None
    return result


_all, _any = partial(_unless, False), partial(_unless, True)


def _not(verdict: Verdict) -> Verdict:
    return None if verdict is None else not verdict


def _is_all_but(formula: Formula) -> bool:
    """Whether it only leaves out some values, as the keys of an `additionalProperties` do."""
    return formula.kind == Kind.NOT and bool(formula.args[0].kind == Kind.ENUM)


class Logic:
    def __init__(self, formulas: Formulas, text_matches: Callable[[Formula, str], Verdict]) -> None:
        self._formulas, self._text_matches = formulas, text_matches
        logic = proxy(self)  # A cycle would keep the builder's memory until the next collection.
        self.projections = Projections(formulas, lambda *arguments: logic.overlaps(*arguments))
        self.project = self.projections.project
        self._roughly = Projections(formulas, None).project  # So that one proof does not call for others.
        self._demands: dict[Formula, Demands] = {}
        self._candidates: dict[Formula, list[Any] | None] = {}
        self._void: dict[Formula, bool] = {}
        self._proof_depth = 0

    def holds(self, formula: Formula, value: object) -> Verdict:
        if _is_all_but(formula) and isinstance(value, str):
            return value not in formula.args[0].values
        return self.evaluate(self.project(formula, type_of(value)), value)

    def evaluate(self, projection: Formula, value: Any) -> Verdict:
        self._formulas.spend(3)
        kind, args = projection.kind, projection.args
        if kind == Kind.ENUM:
            return identity(value) in projection.values
        if kind == Kind.ALL or kind == Kind.ANY:
            return _unless(kind == Kind.ANY, (self.evaluate(part, value) for part in args))
        if kind == Kind.NOT:
            return _not(self.evaluate(args[0], value))
        if kind >= Kind.LISTS:
            return True
        if kind == Kind.AT_LEAST or kind == Kind.AT_MOST:
            return bool(len(value) >= args[0] if kind == Kind.AT_LEAST else len(value) <= args[0])
        if kind == Kind.UNSURE or kind == Kind.SPELT:
            return None
        if projection.domain == NUMBER:
            self._formulas.spend(4)
            return _number_holds(projection, value)
        if projection.domain == STRING:
            return self._text_matches(projection, value)
        if projection.domain == ARRAY:
            return self._array_holds(kind, args, value)
        return self._object_holds(kind, args, value)

    def _may_hold(self, projection: Formula, value: object) -> bool:
        """In any spelling of the value. Draft 4 takes 1 for an integer, but not 1.0."""
        return self.evaluate(projection, with_integers_as(Decimal, value)) is not False

    def _array_holds(self, kind: int, args: tuple[Any, ...], items: list[object]) -> Verdict:
        if kind == Kind.UNIQUE:
            return len(set(map(identity, items))) == len(items)
        concerned = items[args[0] : args[0] + 1 if kind == Kind.ITEM else None]
        verdicts = [self.holds(args[1], item) for item in concerned]
        if kind != Kind.CONTAINS:
            return _all(verdicts)
        least, most = args[2], len(items) if args[3] is None else args[3]
        fewest = verdicts.count(True)
        fits = {least <= count <= most for count in range(fewest, fewest + verdicts.count(None) + 1)}
        return fits.pop() if len(fits) == 1 else None

    def _object_holds(self, kind: int, args: tuple[Any, ...], members: dict[str, object]) -> Verdict:
        if kind == Kind.HAS:
            return args[0] in members
        if kind == Kind.MEMBER:
            return args[0] not in members or self.holds(args[1], members[args[0]])
        pairs = [(self.holds(args[0], key), self.holds(args[1], value)) for key, value in members.items()]
        if kind == Kind.SOME:
            return _any(map(_all, pairs))
        return _all(_any((_not(concerned), fits)) for concerned, fits in pairs)

    def candidates(self, projection: Formula, domain: int) -> list[Any] | None:
        """Values among which are all that satisfy the projection, if it names a finite set."""
        if projection is FALSE:
            return []
        if projection.kind == Kind.ENUM:
            return list(projection.values.values())
        if domain in (NULL, BOOLEAN):
            return [None] if domain == NULL else [True, False]
        if not projection.kinds & Kind.ENUM:
            return None
        if projection not in self._candidates:
            self._candidates[projection] = self._combined_candidates(projection, domain)
        return self._candidates[projection]

    def _combined_candidates(self, projection: Formula, domain: int) -> list[Any] | None:
        self._formulas.spend(3 + len(projection.args) // 4)
        parts = [self.candidates(part, domain) for part in projection.args if part.kind & _MAY_BE_FINITE]
        finite = [part for part in parts if part is not None]
        if projection.kind == Kind.ALL:
            return min(finite, key=len) if finite else None
        if len(finite) < len(projection.args):
            return None
        self._formulas.spend(sum(map(len, finite)) // 2)
        return list({identity(value): value for part in finite for value in part}.values())

    def members_of(self, formula: Formula, *, roughly: bool = False) -> list[Any] | None:
        """The values that may satisfy the formula, if they are few. A short range of integers counts."""
        found = []
        for domain in TYPES:
            projection = (self._roughly if roughly else self.project)(formula, domain)
            values = self.candidates(projection, domain)
            if values is None and domain == NUMBER:
                values = _integers(projection)
            if values is None:
                return None
            found += [value for value in values if self._may_hold(projection, value)]
        return found

    def demands(self, projection: Formula) -> Demands:
        if (demands := self._demands.get(projection)) is None:
            self._formulas.spend(3 + len(projection.args) // 2)
            demands = self._demands[projection] = Demands(projection)
        return demands

    def members(self, demands: Demands, keys: Iterable[str]) -> list[Formula]:
        """`member` of each key. Most have one subschema, which no `additionalProperties` adds to."""
        own, values = demands.members, []
        spared = [each.args[0].args[0].values if _is_all_but(each.args[0]) else () for each in demands.each]
        for key in keys:
            parts: Sequence[Formula] = own.get(key, ())
            for others in spared:
                parts = parts if key in others else ()
            values.append(parts[0] if len(parts) == 1 else self.member(demands, key))
        return values

    def member(self, demands: Demands, key: str, *, surely: bool = False) -> Formula:
        """What the value of a key must satisfy. Where in doubt it demands more or, with `surely`, less."""
        if key in demands.values:
            return demands.values[key]
        parts, is_certain = demands.members.get(key, []), True
        for each in demands.each:
            applies = self.holds(each.args[0], key)
            is_certain &= applies is not None
            if applies or (applies is None and not surely):
                parts = [*parts, each.args[1]]
        value = parts[0] if len(parts) == 1 else self._formulas.all(parts)
        if is_certain:
            demands.values[key] = value
        return value

    def is_void(self, formula: Formula) -> bool:
        """True proves that no value satisfies the formula. False proves nothing."""
        if formula is TRUE or not formula.types:
            return formula is not TRUE
        if formula not in self._void:
            if self._proof_depth >= _MOST_PROOF_DEPTH:
                return False
            domains = [domain for domain in TYPES if formula.types & domain]
            # A proof is about a member's value, so a reference that it follows again is no cycle.
            outer, self.projections.following = self.projections.following, []
            self._proof_depth += 1
            try:
                self._void[formula] = all(self.is_void_of(self._roughly(formula, d), d) for d in domains)
            finally:
                self._proof_depth -= 1
                self.projections.following = outer
        return self._void[formula]

    def is_void_of(self, projection: Formula, domain: int) -> bool:
        self._formulas.spend(3)
        if (values := self.candidates(projection, domain)) is not None:
            return not any(self._may_hold(projection, value) for value in values)
        if projection.kind == Kind.ANY:
            return all(self.is_void_of(part, domain) for part in projection.args)
        if domain != OBJECT:
            return False
        demands = self.demands(projection)
        return any(self.is_void(self.member(demands, key, surely=True)) for key in demands.required)

    def overlaps(self, projections: Sequence[Formula], domain: int) -> list[tuple[int, int]]:
        """The pairs of positions that cannot be proved disjoint."""
        groups = self._by_tag(projections) if domain == OBJECT and len(projections) > _FEW_BRANCHES else None
        pairs: set[tuple[int, int]] = set()
        for group in groups or [list(range(len(projections)))]:
            self._formulas.spend(len(group) ** 2)
            pairs.update(combinations(group, 2))
        return [(i, j) for i, j in sorted(pairs) if not self.disjoint(projections[i], projections[j], domain)]

    def _by_tag(self, projections: Sequence[Formula]) -> list[list[int]] | None:
        """Positions by the values of a key that all require and that all give few values, if there is one."""
        every = list(map(self.demands, projections))
        for key in every[0].required:
            groups: dict[Hashable, list[int]] = {}
            for position, demands in enumerate(every):
                self._formulas.spend(12)
                tag = self.member(demands, key, surely=True) if key in demands.required else TRUE
                if (values := self.members_of(tag, roughly=True)) is None:
                    break
                for value in values:
                    groups.setdefault(identity(value), []).append(position)
            else:
                if len(groups) > 1:
                    return list(groups.values())
        return None

    def disjoint(self, first: Formula, second: Formula, domain: int) -> bool:
        """True proves that no value satisfies both projections."""
        self._formulas.spend(6)
        for one, other in (first, second), (second, first):
            if one.kind == Kind.ANY:
                return all(self.disjoint(part, other, domain) for part in one.args)
        if domain != OBJECT:
            return self.is_void_of(self._formulas.all((first, second)), domain)
        both = self.demands(first), self.demands(second)
        for key in both[0].required | both[1].required:
            self._formulas.spend(4)
            if self.is_void(self._formulas.all([self.member(side, key, surely=True) for side in both])):
                return True
        return False


def _number_holds(atom: Formula, value: Any) -> Verdict:
    number = Fraction(value)
    if atom.kind == Kind.INTEGER:
        return number.denominator == 1 and (atom.args[0] or isinstance(value, int) or None)
    if atom.kind == Kind.MULTIPLE:
        return bool(number % atom.args[0] == 0)
    return bool(_COMPARISONS[atom.kind, atom.args[1]](number, atom.args[0]))


def _integers(projection: Formula) -> list[int] | None:
    parts = projection.operands(Kind.ALL)
    lows, highs = ([part.args[0] for part in parts if part.kind == kind] for kind in (Kind.ABOVE, Kind.BELOW))
    if lows and highs and any(part.kind == Kind.INTEGER for part in parts):
        low, high = math.ceil(max(lows)), math.floor(min(highs))
        if high - low < _MOST_INTEGERS:
            return list(range(low, high + 1))
    return None
