"""What is left of an expression after one symbol, for all symbols at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from tokendex.automaton.alphabet import Alphabet
from tokendex.automaton.expression import (
    ANYTHING,
    AT_START,
    CHARS,
    CONCAT,
    EMPTY,
    LOOKS_BEHIND,
    MAY_DEAD_END,
    NOTHING,
    REPEAT,
    UNBOUNDED,
    Expr,
    Expressions,
)
from tokendex.automaton.terms import Terms

Edges = dict[Expr, int]  # Remainder -> the mask of the symbols that lead to it. The masks are disjoint.

# An expression's edges; what the rest of the text must match for the expression to match no symbol here;
# whether it matches at the end of the text.
Step = tuple[Edges, Expr, bool]

_MOST_DEPTH = 24
# The body of a repeat of this many is derived once and copied, if it has no more states than that.
_LEAST_COPIED, _MOST_COPIED = 12, 48


class _TooDeep(Exception):
    """Unwinds the stack, so that the expression in its arguments is derived first, from the top."""


def _closed(edges: Edges, accepts: bool) -> Step:
    return edges, ANYTHING if accepts else NOTHING, accepts


def _gather(pairs: Iterable[tuple[Expr, int]]) -> Edges:
    edges: Edges = {}
    for remainder, mask in pairs:
        if remainder != NOTHING and mask:
            edges[remainder] = edges.get(remainder, 0) | mask
    return edges


class Derivatives:
    """Derives the expressions whose sets of symbols exist when it is made."""

    def __init__(self, expressions: Expressions) -> None:
        self.expressions = expressions
        self.alphabet = Alphabet(expressions)
        self._terms = Terms(expressions)
        self._spend = expressions.budget.spend
        self._steps: dict[Expr | tuple[Expr, int], Step] = {}
        self._copied: dict[Expr, Edges] = {}
        self._depth = 0

    def step(self, expr: Expr) -> Step:
        """The step of an expression whose assertions are all in a scope."""
        pending: list[tuple[Expr, int]] = []
        context = 0
        while True:
            self._depth = 0
            try:
                step = self._step(expr, context)
            except _TooDeep as deeper:
                self._spend(2 * _MOST_DEPTH)
                pending.append((expr, context))
                expr, context = deeper.args
            else:
                if not pending:
                    return step
                expr, context = pending.pop()

    def _step(self, expr: Expr, context: int) -> Step:
        key = (expr, context) if self.expressions.flags[expr] & LOOKS_BEHIND else expr
        step = self._steps.get(key)
        if step is None:
            if self._depth > _MOST_DEPTH:
                raise _TooDeep(expr, context)
            self._depth += 1
            kind, first, second = self.expressions.nodes[expr]
            step = self._steps[key] = _RULES[kind](self, expr, first, second, context)
            self._depth -= 1
            self._spend(2 + len(step[0]) * self.alphabet.cost)
        return step

    def _merge(self, many: Iterable[Edges], by_mask: defaultdict[int, list[Expr]] | None = None) -> Edges:
        by_mask = by_mask or defaultdict(list)
        for edges in many:
            for remainder, mask in edges.items():
                by_mask[mask].append(remainder)
        parts: list[tuple[int, list[Expr]]] = []
        seen = 0
        for mask, remainders in by_mask.items():
            if mask & seen:
                work = len(parts) * self.alphabet.cost
                for position in range(len(parts)):
                    part, others = parts[position]
                    if common := part & mask:
                        parts[position] = common, others + remainders
                        work += (len(others) + len(remainders)) // 8
                        if common != part:
                            parts.append((part ^ common, others))
                self._spend(1 + work // 4)
            if fresh := mask & ~seen:
                parts.append((fresh, remainders))
                seen |= mask
        union = self._terms.union
        return _gather([(union(group) if len(group) > 1 else group[0], mask) for mask, group in parts])

    def _cross(self, left: Edges, right: Edges, join: Callable[[int, Expr], Expr]) -> Edges:
        self._spend(1 + len(left) * len(right) * self.alphabet.cost // 8)
        return _gather(
            (join(a, b), mask)
            for a, of_a in left.items()
            for b, of_b in right.items()
            if (mask := of_a & of_b)
        )

    def _then(self, edges: Edges, tail: Expr) -> Edges:
        if len(edges) == 1 and EMPTY in edges and tail != NOTHING:
            return {tail: edges[EMPTY]}
        then = self._terms.then
        return _gather([(then(remainder, tail), mask) for remainder, mask in edges.items()])

    def _provided(self, condition: Expr, edges: Edges, context: int) -> Edges:
        return self._cross(self._step(condition, context)[0], edges, self._terms.provided)

    def _constant(self, expr: Expr, accepts: bool, _: None, context: int) -> Step:
        return _closed({}, accepts)

    def _chars(self, expr: Expr, chars: object, _: None, context: int) -> Step:
        return {EMPTY: self.alphabet[expr]}, NOTHING, False

    def _either(self, left: Edges, right: Edges) -> Edges:
        both = left | right
        if len(both) == len(left) + len(right) and not sum(left.values()) & sum(right.values()):
            return both
        return self._merge([left, right])

    def _concat(self, expr: Expr, head: Expr, tail: Expr, context: int) -> Step:
        expressions = self.expressions
        kind, first, counts = expressions.nodes[head]
        if kind == CHARS:
            return {tail: self.alphabet[head]}, NOTHING, False
        if kind == REPEAT and expressions.nodes[first][0] == CHARS:  # By far the commonest repeat.
            edges = {expressions.concat(expressions.one_less(first, *counts), tail): self.alphabet[first]}
            condition, accepts = (NOTHING, False) if counts[0] else (ANYTHING, True)
        elif kind == REPEAT and first in self._copied and self._step(first, context)[1] == NOTHING:
            self._spend(3)
            edges = self._then(
                self._copied[first], expressions.concat(expressions.one_less(first, *counts), tail)
            )
            condition, accepts = (NOTHING, False) if counts[0] else (ANYTHING, True)
        else:
            edges, condition, accepts = self._step(head, context)
            edges = self._then(edges, tail)
        if condition == NOTHING:
            return edges, NOTHING, False
        later, also, tail_accepts = self._step(tail, context)
        if condition != ANYTHING:
            later, also = (
                self._provided(condition, later, context),
                expressions.intersection([condition, also]),
            )
        return self._either(edges, later), also, accepts and tail_accepts

    def _choice(self, expr: Expr, options: tuple[Expr, ...], _: None, context: int) -> Step:
        self._spend(len(options))
        nodes, alphabet = self.expressions.nodes, self.alphabet
        by_mask: defaultdict[int, list[Expr]] = defaultdict(list)
        many, conditions, accepts = [], [], False
        for option in options:  # Most begin with a plain symbol, and need no step of their own.
            kind, head, tail = nodes[option]
            if kind == CONCAT and nodes[head][0] == CHARS:
                by_mask[alphabet[head]].append(tail)
                continue
            edges, condition, option_accepts = self._step(option, context)
            many.append(edges)
            accepts |= option_accepts
            if condition != NOTHING:
                conditions.append(condition)
        condition = self.expressions.choice(conditions) if conditions else NOTHING
        return self._merge(many, by_mask), condition, accepts

    def _repeat(self, expr: Expr, body: Expr, counts: tuple[int, int], context: int) -> Step:
        least, most = counts
        first, condition, accepts = self._step(body, context)
        if _LEAST_COPIED <= most < UNBOUNDED or body in self._copied:
            first = self._copied.get(body) or self._as_blocks(body, first)
        edges = self._then(first, self.expressions.one_less(body, least, most))
        if least > 1 and condition != NOTHING:  # Empty matches here can stand for all that are still due.
            skipping = self._then(first, self.expressions.repeat(body, 0, most - 2 * (most < UNBOUNDED)))
            edges = self._merge([edges, self._provided(condition, skipping, context)])
        return (edges, condition, accepts) if least else _closed(edges, True)

    def _as_blocks(self, body: Expr, first: Edges) -> Edges:
        """The edges of a repeat's body, with the rest of the body as a block wherever it can be one."""
        if self.expressions.flags[body] & MAY_DEAD_END:
            return first
        block = self.expressions.block
        pairs = [(block(rest) if self._is_prefix_free(rest) else rest, mask) for rest, mask in first.items()]
        self._copied[body] = _gather(pairs)
        return self._copied[body]

    def _is_prefix_free(self, expr: Expr) -> bool:
        """False also for an expression with many derivatives."""
        seen = [expr]
        for remainder in seen:
            edges, _, accepts = self._step(remainder, 0)
            seen += [rest for rest in edges if rest not in seen]
            self._spend(1 + len(edges))
            if len(seen) > _MOST_COPIED or (accepts and (edges or remainder == expr)):
                return False
        return True

    def _both(self, expr: Expr, operands: tuple[Expr, ...], _: None, context: int) -> Step:
        steps = [self._step(operand, context) for operand in operands]
        edges = steps[0][0]
        for step in steps[1:]:
            edges = self._cross(edges, step[0], lambda *pair: self.expressions.intersection(pair))
        return _closed(edges, all(step[2] for step in steps))

    def _not(self, expr: Expr, operand: Expr, _: None, context: int) -> Step:
        edges, _condition, accepts = self._step(operand, context)
        pairs = [(self.expressions.complement(remainder), mask) for remainder, mask in edges.items()]
        pairs.append((ANYTHING, self.alphabet.everything - sum(edges.values())))
        return _closed(_gather(pairs), not accepts)

    def _ahead(self, expr: Expr, rest: Expr, _: None, context: int) -> Step:
        return {}, rest, self._step(rest, context)[2]

    def _behind(self, expr: Expr, which: int | None, negated: bool, context: int) -> Step:
        if which is None:
            return _closed({}, context == AT_START)
        return _closed({}, negated != (context != AT_START and bool(context >> which & 1)))

    def _scope(self, expr: Expr, body: Expr, own_context: int, context: int) -> Step:
        edges, _condition, accepts = self._step(body, own_context)
        contexts = {0: self.alphabet.everything}
        if self.expressions.flags[body] & LOOKS_BEHIND:
            for which, chars in enumerate(self.expressions.behind_sets):
                split = {0: ~self.alphabet[chars], 1 << which: self.alphabet[chars]}
                self._spend(2 + len(contexts) * self.alphabet.cost)
                contexts = {a | b: m for a, x in contexts.items() for b, y in split.items() if (m := x & y)}
        return _closed(self._cross(edges, contexts, self.expressions.scope), accepts)

    def _block(self, expr: Expr, body: Expr, _: None, context: int) -> Step:
        return self._step(body, context)

    def _state(self, expr: Expr, machine: int, state: int, context: int) -> Step:
        rows, accepting = self.expressions.machines[machine]
        at = partial(self.expressions.state, machine)
        edges = self._merge({at(target): self.alphabet[chars]} for chars, target in rows[state])
        return _closed(edges, state in accepting)


# In the order of the kinds of node.
_RULES: tuple[Callable[[Derivatives, Expr, Any, Any, int], Step], ...] = (
    Derivatives._constant,
    Derivatives._chars,
    Derivatives._concat,
    Derivatives._choice,
    Derivatives._repeat,
    Derivatives._both,
    Derivatives._not,
    Derivatives._ahead,
    Derivatives._behind,
    Derivatives._scope,
    Derivatives._block,
    Derivatives._state,
)
