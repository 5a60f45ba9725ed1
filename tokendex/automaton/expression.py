"""Hash-consed expressions over symbols. Equal expressions are equal integers.

The constructors keep a normal form, so that an expression has few distinct derivatives: concatenations nest
to the right, choices and intersections are flat sorted sets, and adjacent lookaheads are one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tokendex.automaton import charsets
from tokendex.automaton.charsets import QUOTED, SYMBOLS, CharSet
from tokendex.automaton.limits import Budget

Expr = int
Node = tuple[int, Any, Any]

# A node is (kind, first, second):
CONSTANT = 0  # whether it matches the empty text
CHARS = 1  # a CharSet
CONCAT = 2  # a head that is no CONCAT, a tail
CHOICE = 3  # a tuple of options
REPEAT = 4  # a body, (least, most)
BOTH = 5  # a tuple of operands
NOT = 6  # an operand
AHEAD = 7  # what all the rest of the text must match
BEHIND = 8  # a bit of `behind_sets`, or None for the start of the text; whether it is negated
SCOPE = 9  # a body whose assertions see no further than its own span, the context that precedes it
BLOCK = 10  # a body
STATE = 11  # a position in `machines`, a state

# Flags. The first three pass from any child to its parent.
LOOKS_AHEAD = 1
LOOKS_BEHIND = 2
MAY_DEAD_END = 4
NULLABLE = 8  # It matches the empty text wherever it stands.
COUNTS = 16  # It is, or its chain of concatenations holds, a repeat of the form {0,n}.
_INHERITED = LOOKS_AHEAD | LOOKS_BEHIND | MAY_DEAD_END

UNBOUNDED = 1 << 62
AT_START = -1  # The context before the first symbol. Any other is a bit for each of `behind_sets`.

NOTHING, EMPTY, ANY_SYMBOL, ANYTHING = range(4)

_LEAST_BRANCHING = 4  # Fewer sequences gain nothing from a tree.
_MOST_SHARED = 12  # Bounds the recursion.


class Expressions:
    """The expressions of one compile."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.nodes: list[Node] = []
        self.flags: list[int] = []
        self.bounds: set[int] = set()  # Of every set of symbols so far.
        self.behind_sets: dict[Expr, int] = {}  # Each with its bit in a context.
        self.machines: list[tuple[list[list[tuple[Expr, int]]], Collection[int]]] = []
        self._ids: dict[Node, Expr] = {}
        self._symbols: dict[int, Expr] = {}
        self._joined: dict[tuple[Expr, Expr], Expr] = {}
        self._unpaid = 0  # Nodes. They are charged to the budget in batches.
        self._add((CONSTANT, False, None), MAY_DEAD_END)
        self._add((CONSTANT, True, None), NULLABLE)
        self.repeat(self.chars(SYMBOLS), 0, None)

    def _add(self, node: Node, flags: int) -> Expr:
        count = len(self.nodes)
        found = self._ids.setdefault(node, count)
        if found == count:
            self.nodes.append(node)
            self.flags.append(flags)
            self._unpaid += 1
            if self._unpaid == 256:
                self.budget.spend(256)
                self._unpaid = 0
        return found

    def chars(self, chars: CharSet) -> Expr:
        """One symbol of the set."""
        self.budget.spend(2 + len(chars) // 16)
        if chars and chars[-1] > SYMBOLS[1]:
            chars = charsets.intersection(chars, SYMBOLS)
        self.bounds.update(chars)
        return self._add((CHARS, chars, None), 0) if chars else NOTHING

    def symbol(self, code: int) -> Expr:
        if code not in self._symbols:
            self._symbols[code] = self.chars((code, code + 1))
        return self._symbols[code]

    def literal(self, text: str, *, quoted: bool = False) -> Expr:
        """The text itself or, if quoted, as it stands between the quotes of a JSON string."""
        plane = QUOTED if quoted else 0
        return self.sequence([self.symbol(plane + ord(char)) for char in text])

    def sequence(self, parts: Sequence[Expr]) -> Expr:
        nodes, flags, ids = self.nodes, self.flags, self._ids
        result = EMPTY
        self.budget.spend(len(parts))  # In advance, for the nodes that `_add` does not count.
        for part in reversed(parts):
            if result <= EMPTY or nodes[part][0] != CHARS:
                result = self.concat(part, result)
                continue
            # Nearly every part of a long pattern comes here, so `_add` is written out.
            node, tail, count = (CONCAT, part, result), result, len(nodes)
            if (result := ids.setdefault(node, count)) == count:
                nodes.append(node)
                flags.append(flags[tail] & ~NULLABLE)
        return result

    def concat(self, left: Expr, right: Expr) -> Expr:
        if left <= EMPTY or right <= EMPTY:
            return NOTHING if NOTHING in (left, right) else max(left, right)
        nodes, joined = self.nodes, self._joined
        if nodes[left][0] != CONCAT:
            return self._link(left, right)
        chain = []
        while nodes[left][0] == CONCAT and (left, right) not in joined:
            chain.append(left)
            left = nodes[left][2]
        self.budget.spend(len(chain))
        result = joined[left, right] if nodes[left][0] == CONCAT else self._link(left, right)
        for link in reversed(chain):
            result = joined[link, right] = self._link(nodes[link][1], result)
        return result

    def _link(self, head: Expr, tail: Expr) -> Expr:
        head_flags, tail_flags = self.flags[head], self.flags[tail]
        if head_flags:
            if tail == ANYTHING and head_flags & NULLABLE:
                return ANYTHING
            if self.nodes[head][0] == AHEAD:
                first, rest = self.split(tail)
                if self.nodes[first][0] == AHEAD:
                    both = self.intersection([self.nodes[head][1], self.nodes[first][1]])
                    return self.concat(self.ahead(both), rest)
        if tail == NOTHING:
            return NOTHING
        flags = (head_flags | tail_flags) & ~NULLABLE | head_flags & tail_flags
        return self._add((CONCAT, head, tail), flags)

    def split(self, expr: Expr) -> tuple[Expr, Expr]:
        """The first part of a concatenation, and the rest."""
        kind, head, tail = self.nodes[expr]
        return (head, tail) if kind == CONCAT else (expr, EMPTY)

    def options(self, expr: Expr) -> tuple[Expr, ...]:
        kind, options, _ = self.nodes[expr]
        return options if kind == CHOICE else (expr,)

    def one_symbol(self, expr: Expr) -> Expr | None:
        """The expression as one set of symbols, if each of its options is one."""
        nodes = [self.nodes[option] for option in self.options(expr) if option != NOTHING]
        if any(kind != CHARS for kind, _, _ in nodes):
            return None
        return self.chars(charsets.union(*[chars for _, chars, _ in nodes]))

    def is_assertion(self, expr: Expr) -> bool:
        """Whether it is made of anchors and lookarounds only, and so reads no symbol."""
        pending = [expr]
        while pending:
            self.budget.spend(1)
            kind, first, second = self.nodes[pending.pop()]
            if kind in (CONCAT, CHOICE):
                pending += first if kind == CHOICE else (first, second)
            elif kind not in (CONSTANT, AHEAD, BEHIND):
                return False
        return True

    def _flatten(self, kind: int, operands: Iterable[Expr]) -> set[Expr]:
        nodes, flat = self.nodes, set(operands)
        for nested in [operand for operand in flat if nodes[operand][0] == kind]:
            flat.remove(nested)
            flat.update(nodes[nested][1])
        self.budget.spend(2 + len(flat) // 3)
        return flat

    def choice(self, options: Iterable[Expr]) -> Expr:
        flat = self._flatten(CHOICE, options)
        flat.discard(NOTHING)
        if len(flat) < 2:
            return flat.pop() if flat else NOTHING
        if ANYTHING in flat:
            return ANYTHING
        flags = 0
        for option in flat:
            flags |= self.flags[option]
        return self._add((CHOICE, tuple(sorted(flat)), None), flags & ~COUNTS)

    def alternatives(self, branches: Sequence[Sequence[Expr]], shared: int = 0) -> Expr:
        """The choice of these sequences, less their first `shared` parts. Many become a tree, so that the
        first symbols that they have in common are not built and derived once for each."""
        if len(branches) < _LEAST_BRANCHING or shared == _MOST_SHARED:
            return self.choice([self.sequence(branch[shared:]) for branch in branches])
        self.budget.spend(len(branches) // 4)
        by_head: defaultdict[Expr, list[Sequence[Expr]]] = defaultdict(list)
        for branch in branches:
            by_head[branch[shared] if shared < len(branch) else EMPTY].append(branch)
        options = []
        for head, group in by_head.items():
            if len(group) > 1 and self.nodes[head][0] == CHARS:
                options.append(self.concat(head, self.alternatives(group, shared + 1)))
            else:
                options += [self.sequence(branch[shared:]) for branch in group]
        return self.choice(options)

    def optional(self, body: Expr) -> Expr:
        return self.repeat(body, 0, 1)

    def repeat(self, body: Expr, least: int, most: int | None) -> Expr:
        """From `least` to `most` matches of the body, or any number from `least` up if `most` is None."""
        most = UNBOUNDED if most is None else min(most, UNBOUNDED)
        if least > most:
            return NOTHING
        if most == 0 or body <= EMPTY:
            return NOTHING if body == NOTHING and least else EMPTY
        kind, inner, counts = self.nodes[body]
        if kind == REPEAT and counts[0] <= 1:  # The counts that the two reach together have no gaps.
            body, least, most = inner, least * counts[0], min(most * counts[1], UNBOUNDED)
        if self.flags[body] & NULLABLE:
            least = 0
        if most == 1 and (least == 1 or self.flags[body] & NULLABLE):
            return body
        flags = self.flags[body] & _INHERITED
        if least == 0:
            flags |= NULLABLE | (COUNTS if most < UNBOUNDED else 0)
        return self._add((REPEAT, body, (least, most)), flags)

    def one_less(self, body: Expr, least: int, most: int) -> Expr:
        """What is left of an existing repeat after one match of its body."""
        if most <= 2 or most == UNBOUNDED or self.nodes[body][0] == REPEAT:
            return self.repeat(body, least and least - 1, most - (most < UNBOUNDED))
        flags = self.flags[body] & _INHERITED | (0 if least > 1 else NULLABLE | COUNTS)
        return self._add((REPEAT, body, (least and least - 1, most - 1)), flags)

    def intersection(self, operands: Iterable[Expr]) -> Expr:
        """What every operand matches. An operand with assertions must be in a `scope`."""
        flat = self._flatten(BOTH, operands)
        flat.discard(ANYTHING)
        if len(flat) < 2:
            return flat.pop() if flat else ANYTHING
        flags = MAY_DEAD_END
        for operand in flat:
            kind, negated, _ = self.nodes[operand]
            if operand == NOTHING or (kind == NOT and negated in flat):
                return NOTHING
            flags |= self.flags[operand] & _INHERITED
        return self._add((BOTH, tuple(sorted(flat)), None), flags)

    def complement(self, operand: Expr) -> Expr:
        """Every other text, over both planes: of use only inside an intersection or a lookahead."""
        if operand in (NOTHING, ANYTHING):
            return ANYTHING if operand == NOTHING else NOTHING
        kind, negated, _ = self.nodes[operand]
        if kind == NOT:
            return int(negated)
        return self._add((NOT, operand, None), self.flags[operand] & _INHERITED | MAY_DEAD_END)

    def difference(self, kept: Expr, removed: Expr) -> Expr:
        return self.intersection([kept, self.complement(removed)])

    def ahead(self, rest: Expr) -> Expr:
        """Match no symbol, where all the text that follows matches `rest`."""
        if rest in (NOTHING, ANYTHING):
            return NOTHING if rest == NOTHING else EMPTY
        return self._add((AHEAD, rest, None), self.flags[rest] & _INHERITED | LOOKS_AHEAD | MAY_DEAD_END)

    def behind(self, chars: Expr, *, negated: bool = False) -> Expr:
        """Match no symbol, where one of `chars` comes just before or, if negated, where none does."""
        bit = self.behind_sets.setdefault(chars, len(self.behind_sets))
        return self._add((BEHIND, bit, negated), LOOKS_BEHIND | MAY_DEAD_END)

    def start(self) -> Expr:
        return self._add((BEHIND, None, False), LOOKS_BEHIND | MAY_DEAD_END)

    def end(self) -> Expr:
        return self.ahead(EMPTY)

    def scope(self, body: Expr, context: int = AT_START) -> Expr:
        """The body as a whole text: its anchors and lookarounds see nothing outside its own span."""
        flags = self.flags[body]
        if not flags & (LOOKS_AHEAD | LOOKS_BEHIND):
            return body
        return self._add((SCOPE, body, context if flags & LOOKS_BEHIND else 0), MAY_DEAD_END)

    def block(self, body: Expr) -> Expr:
        """The same texts as the body, built once and then copied to each place where the block begins alone.

        No text of the body may begin another, as with the part of a JSON string, array or object after its
        opening character. A copied state costs a hundredth of a derived one.
        """
        if body <= EMPTY:
            return body
        body = self.scope(body)
        return self._add((BLOCK, body, None), self.flags[body] & MAY_DEAD_END)

    def machine(self, edges: Sequence[Iterable[tuple[CharSet, int]]], accepting: Collection[int]) -> Expr:
        """An automaton given by each state's edges, as (symbols, target). It starts in state 0."""
        self.machines.append(([[(self.chars(on), to) for on, to in row] for row in edges], accepting))
        return self.state(len(self.machines) - 1, 0)

    def state(self, machine: int, state: int) -> Expr:
        return self._add((STATE, machine, state), MAY_DEAD_END)
