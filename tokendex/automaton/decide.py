"""Questions about an expression that need no automaton."""

from __future__ import annotations

from tokendex.automaton.charsets import QUOTED
from tokendex.automaton.derivatives import Derivatives
from tokendex.automaton.expression import MAY_DEAD_END, NOTHING, Expr, Expressions


class Decider:
    """Answers between calls that build more expressions, and keeps what it derived while it can."""

    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self._derivatives = Derivatives(expressions)

    def _current(self) -> Derivatives:
        if self._derivatives.alphabet.is_stale():
            self._expressions.budget.spend(20 + len(self._expressions.bounds) // 8)
            self._derivatives = Derivatives(self._expressions)
        return self._derivatives

    def is_empty(self, expr: Expr) -> bool:
        """Whether the expression matches no text."""
        derivatives, seen, pending = self._current(), {expr}, [expr]
        while pending:
            expr = pending.pop()
            if not self._expressions.flags[expr] & MAY_DEAD_END:
                return False
            edges, _, accepts = derivatives.step(expr)
            if accepts:
                return False
            self._expressions.budget.spend(1 + len(edges) // 4)
            pending += (remainder for remainder in edges if remainder not in seen)
            seen.update(edges)
        return True

    def matches(self, expr: Expr, text: str, *, quoted: bool = False) -> bool:
        """Whether the expression matches the text or, if quoted, that content of a JSON string."""
        derivatives = self._current()
        self._expressions.budget.spend(len(text))
        for char in text:
            bit = derivatives.alphabet.bit_of(ord(char) + (QUOTED if quoted else 0))
            expr = next(
                (rest for rest, mask in derivatives.step(expr)[0].items() if mask >> bit & 1), NOTHING
            )
        return derivatives.step(expr)[2]
