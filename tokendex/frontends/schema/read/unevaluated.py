"""`unevaluatedProperties` and `unevaluatedItems`, rewritten without their annotations.

A key or an item is evaluated when a subschema that speaks of it holds. So each such subschema brings a
condition, and the keyword applies where none of the conditions holds.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import TypeVar

from tokendex.frontends.schema.keywords import REFERENCES
from tokendex.frontends.schema.logic import FALSE, TRUE, Formula, Formulas, Kind, refusal
from tokendex.frontends.schema.read.document import Location
from tokendex.frontends.schema.read.references import Resolver
from tokendex.frontends.schema.values import ARRAY, OBJECT

_MOST_CONDITIONS = 6
_Claim = TypeVar("_Claim")


class Unevaluated:
    def __init__(
        self,
        resolver: Resolver,
        formulas: Formulas,
        formula_of: Callable[[Location], Formula],
        key_patterns: Callable[[Location], list[Formula]],
    ) -> None:
        self._resolver, self._formulas = resolver, formulas
        self._formula_of, self._key_patterns = formula_of, key_patterns

    def properties(self, location: Location, value: Formula) -> Formula:
        formulas = self._formulas
        named: dict[str, list[Formula]] = {}
        claims: list[tuple[Formula, Formula]] = []
        for condition, inner in self._in_place(location):
            listed = inner.keywords.get("properties")
            for key in listed if isinstance(listed, dict) else ():
                named.setdefault(key, []).append(condition)
            keys = formulas.any(self._key_patterns(inner))
            if "additionalProperties" in inner.keywords or (
                inner is not location and "unevaluatedProperties" in inner.keywords
            ):
                keys = TRUE
            if keys is not FALSE:
                claims.append((condition, keys))
        cases = []
        for condition, sets in self._cases(claims, "unevaluatedProperties", location):
            claimed = formulas.any(sets)
            parts = [self._each(formulas.negate(formulas.any((claimed, formulas.enum(named)))), value)]
            for key, conditions in named.items():
                unclaimed = formulas.all((formulas.enum([key]), formulas.negate(claimed)))
                parts.append(formulas.any((*conditions, self._each(unclaimed, value))))
            cases.append(formulas.all((condition, *parts)))
        mark = TRUE if value is FALSE else formulas.atom(Kind.ADMITS, OBJECT, TRUE)
        return self._within(OBJECT, formulas.all((mark, formulas.any(cases))))

    def items(self, location: Location, value: Formula) -> Formula:
        formulas = self._formulas
        claims: list[tuple[Formula, tuple[int, Formula]]] = []  # A prefix, and what other items satisfy.
        for condition, inner in self._in_place(location):
            keywords = inner.keywords
            prefixes = [
                keywords[name] for name in ("prefixItems", "items") if type(keywords.get(name)) is list
            ]
            others = FALSE
            if "contains" in keywords and inner.draft >= 2020:
                others = self._formula_of(inner.child("contains"))
            if "items" in keywords and (type(keywords["items"]) is not list or "additionalItems" in keywords):
                others = TRUE
            if inner is not location and "unevaluatedItems" in keywords:
                others = TRUE
            if prefixes or others is not FALSE:
                claims.append((condition, (max(map(len, prefixes), default=0), others)))
        cases = []
        for condition, held in self._cases(claims, "unevaluatedItems", location):
            start = max([length for length, _ in held], default=0)
            rest = formulas.any([value, *[others for _, others in held]])
            cases.append(formulas.all((condition, formulas.atom(Kind.REST, ARRAY, start, rest))))
        return self._within(ARRAY, formulas.any(cases))

    def _within(self, domain: int, formula: Formula) -> Formula:
        formulas = self._formulas
        return formulas.any((formulas.negate(formulas.of_type(domain)), formula))

    def _each(self, keys: Formula, value: Formula) -> Formula:
        if keys.kind == Kind.ENUM and len(keys.args) == 1:
            return self._formulas.atom(Kind.MEMBER, OBJECT, keys.args[0], value)
        return TRUE if keys is FALSE else self._formulas.atom(Kind.EACH, OBJECT, keys, value)

    def _cases(
        self, claims: Sequence[tuple[Formula, _Claim]], keyword: str, location: Location
    ) -> Iterator[tuple[Formula, list[_Claim]]]:
        """For each set of conditions that may hold, the claims that they bring. More claims never hurt."""
        conditions = [condition for condition in dict(claims) if condition is not TRUE]
        if len(conditions) > _MOST_CONDITIONS:
            cause = f", as it depends on more than {_MOST_CONDITIONS} subschemas that may or may not hold"
            raise refusal((keyword, location.pointer), cause, "close each of them by itself")
        for count in range(len(conditions) + 1):
            for held in combinations(conditions, count):
                brought = [claim for condition, claim in claims if condition is TRUE or condition in held]
                yield self._formulas.all(held), brought

    def _in_place(self, root: Location) -> Iterator[tuple[Formula, Location]]:
        """The schemas that apply to the same value, each with the condition for its annotations."""
        formulas = self._formulas
        pending, seen = [(TRUE, root)], {(TRUE, root)}
        for condition, location in pending:
            formulas.spend(10)
            yield condition, location
            for keyword in location.keywords:
                guards: list[Formula] = []
                inner = self._resolver.subschemas(location, keyword)
                if keyword == "allOf" or keyword in REFERENCES:
                    guards = [TRUE] * len(inner)
                elif keyword in ("anyOf", "oneOf", "if"):
                    guards = list(map(self._formula_of, inner))
                elif keyword in ("then", "else") and "if" in location.keywords:
                    test = self._formula_of(location.child("if"))
                    guards = [test if keyword == "then" else formulas.negate(test)]
                elif keyword == "dependentSchemas" and inner:
                    present = [formulas.atom(Kind.HAS, OBJECT, key) for key in location.keywords[keyword]]
                    guards = [formulas.all((formulas.of_type(OBJECT), has)) for has in present]
                for guard, child in zip(guards, inner, strict=False):
                    if (step := (formulas.all((condition, guard)), child)) not in seen:
                        seen.add(step)
                        pending.append(step)
