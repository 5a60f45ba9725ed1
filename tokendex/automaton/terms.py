"""Unions of remainders, kept small: the fewer the distinct unions, the fewer the states."""

from __future__ import annotations

from collections.abc import Iterable
from operator import le

from tokendex.automaton.expression import BLOCK, CHOICE, COUNTS, EMPTY, REPEAT, Expr, Expressions

Outline = tuple[int, tuple[int, ...]]  # A term without its counts, as a number; the counts.


class Terms:
    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self._outlines: dict[Expr, Outline] = {}
        self._forms: dict[tuple[int, int], int] = {}

    def then(self, remainder: Expr, tail: Expr) -> Expr:
        """The remainder and then the tail. Choices stay outermost, so a union is a flat set of terms."""
        expressions = self._expressions
        kind, options, _ = expressions.nodes[remainder]
        if kind != CHOICE:
            return expressions.concat(remainder, tail)
        expressions.budget.spend(len(options) // 2)
        return self.union([expressions.concat(option, tail) for option in options])

    def provided(self, condition: Expr, remainder: Expr) -> Expr:
        """The remainder, where the rest of the text also matches the condition."""
        expressions = self._expressions
        check = expressions.ahead(condition)
        options = expressions.options(remainder)
        expressions.budget.spend(2 * len(options))
        return self.union([expressions.concat(check, option) for option in options])

    def union(self, remainders: Iterable[Expr]) -> Expr:
        expressions = self._expressions
        whole = expressions.choice(remainders)
        nodes, flags = expressions.nodes, expressions.flags
        if nodes[whole][0] != CHOICE:
            return whole
        terms: tuple[Expr, ...] = nodes[whole][1]
        counting = [term for term in terms if flags[term] & COUNTS]
        if len(counting) > 1 and (covered := self._covered(counting)):
            whole = expressions.choice(term for term in terms if term not in covered)
        # After an opening bracket, options that go on with the same block still begin it alone.
        head = expressions.split(terms[0])[0]
        if nodes[head][0] == BLOCK:
            heads, tails = zip(*map(expressions.split, terms), strict=True)
            if heads.count(head) == len(heads):
                return expressions.concat(head, expressions.choice(tails))
        return whole

    def _covered(self, terms: list[Expr]) -> set[Expr]:
        """The terms that another one includes, as `x{0,5}y` includes `x{0,3}y`."""
        alike: dict[int, list[tuple[tuple[int, ...], Expr]]] = {}
        for term in terms:
            form, counts = self._outlines.get(term) or self._outline(term)
            alike.setdefault(form, []).append((counts, term))
        covered = set()
        self._expressions.budget.spend(len(terms))
        for group in alike.values():
            widest: list[tuple[int, ...]] = []
            for counts, term in sorted(group, reverse=True):
                if widest:
                    self._expressions.budget.spend(len(widest) * (1 + len(counts) // 16))
                    if any(all(map(le, counts, other)) for other in widest):
                        covered.add(term)
                        continue
                widest.append(counts)
        return covered

    def _outline(self, term: Expr) -> Outline:
        expressions, outlines = self._expressions, self._outlines
        chain = []
        while term != EMPTY and expressions.flags[term] & COUNTS and term not in outlines:
            head, tail = expressions.split(term)
            chain.append((term, head))
            term = tail
        form, counts = outlines.get(term) or (~term, ())
        for link, head in reversed(chain):
            kind, body, bounds = expressions.nodes[head]
            if kind == REPEAT and expressions.flags[head] & COUNTS:
                head, counts = ~body, (bounds[1], *counts)
            form = self._forms.setdefault((head, form), len(self._forms))
            outlines[link] = form, counts
            expressions.budget.spend(1 + len(counts) // 16)
        return form, counts
