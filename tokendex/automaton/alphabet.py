"""Sets of symbols as bit masks, with one bit for each run of symbols that no set of a compile divides."""

from __future__ import annotations

from bisect import bisect_right
from itertools import count

from tokendex.automaton import charsets
from tokendex.automaton.charsets import QUOTED, CharSet
from tokendex.automaton.expression import ANY_SYMBOL, Expr, Expressions

ASCII_BITS = (1 << 128) - 1


class Alphabet(dict[Expr, int]):
    """Maps an expression of one symbol to its mask. Bit `c` is the ASCII character `c`."""

    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self._known = len(expressions.bounds)
        self._bounds = sorted(expressions.bounds.union(range(129), [QUOTED]))
        self._bit = dict(zip(self._bounds, count()))
        self._symbols: dict[int, CharSet] = {}  # By mask.
        self.everything = self[ANY_SYMBOL]
        self.cost = 1 + len(self._bounds) // 4096  # Of one operation on masks, against that on small ones.

    def is_stale(self) -> bool:
        return self._known != len(self._expressions.bounds)

    def __missing__(self, expr: Expr) -> int:
        bit, chars = self._bit, self._expressions.nodes[expr][1] or ()
        self._expressions.budget.spend((1 + len(chars) // 8) * (1 + len(bit) // 1024))
        mask = self[expr] = sum((1 << bit[stop]) - (1 << bit[start]) for start, stop in charsets.spans(chars))
        self._symbols[mask] = chars
        return mask

    def bit_of(self, symbol: int) -> int:
        return bisect_right(self._bounds, symbol) - 1

    def only_symbol(self, mask: int) -> int | None:
        bit = mask.bit_length()
        is_single = mask == 1 << bit - 1 and self._bounds[bit] == self._bounds[bit - 1] + 1
        return self._bounds[bit - 1] if is_single else None

    def symbols(self, mask: int) -> CharSet:
        if mask in self._symbols:
            return self._symbols[mask]
        skipped = (mask & -mask).bit_length() - 1  # Most sets are a few bits, high up in a large alphabet.
        mask >>= skipped
        changes = bin(mask ^ mask << 1)[:1:-1]
        bounds, bit = [], -1
        while (bit := changes.find("1", bit + 1)) >= 0:
            bounds.append(self._bounds[skipped + bit])
        return tuple(bounds)
