"""Words that a grammar's text never holds.

Each terminal leaves them out. Where several terminals could still spell one together, the whole grammar must
become one terminal, and a recursive one cannot.
"""

from collections.abc import Collection
from functools import cache, reduce

from tokendex.frontends.expression import Expr, text_without
from tokendex.frontends.grammar.emit.regular import resolve_regular_rules
from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.tree import (
    Choice,
    Name,
    Node,
    OtherToken,
    Regular,
    Repeat,
    Schema,
    Special,
    Text,
    fold,
    rebuilt,
)

# (i, j): a text of the node can lead from having just seen i characters of the word to having seen j.
_Moves = frozenset[tuple[int, int]]


def exclude(grammar: Grammar, words: Collection[str]) -> None:
    order, cycles = grammar.ordered([grammar.start])
    for node in (node for name in order for node in grammar.rules[name].nodes):
        if isinstance(node, Schema | OtherToken):
            cause = f"A schema or a set of tokens could hold {min(words)!r}, which must end this text"
            grammar.fail(cause, node.position, "Write that part as rules")
    _exclude_from_terminals(grammar, words)
    if word := next((word for word in words if _can_spell(grammar, order, word)), None):
        start = grammar.rules[grammar.start]
        if cycles:
            cause = f"This recursive grammar can spell {word!r}, which must end its text"
            grammar.fail(cause, start.position, "Leave one of those characters out of a terminal")
        start.is_regular = True
        resolve_regular_rules(grammar)
        _exclude_from_terminals(grammar, words)


def _exclude_from_terminals(grammar: Grammar, words: Collection[str]) -> None:
    builder, allowed = grammar.builder, text_without(grammar.builder, words)

    def leaf(node: Node) -> Node:
        return Regular(builder.intersection([node.expr, allowed])) if isinstance(node, Regular) else node

    for name, rule in list(grammar.rules.items()):
        grammar.define(name, fold(rule.nodes, leaf, rebuilt), rule.position)


def _can_spell(grammar: Grammar, order: list[str], word: str) -> bool:
    builder, whole, anything = grammar.builder, len(word), grammar.builder.any_text()
    by_rule = dict.fromkeys(order, _Moves())
    no_text = _Moves((seen, seen) for seen in range(whole + 1))

    @cache
    def of_terminal(expr: Expr) -> _Moves:
        def can_move(start: int, stop: int) -> bool:
            before, after = [anything] * (start == 0), [anything] * (stop == whole)
            if not before and not after:
                return builder.matches(expr, word[start:stop])
            texts = builder.sequence([*before, builder.literal(word[start:stop]), *after])
            return not builder.is_empty(builder.intersection([expr, texts]))

        return _Moves((i, j) for j in range(whole + 1) for i in range(j + 1) if can_move(i, j))

    def leaf(node: Node) -> _Moves:
        if isinstance(node, Name):
            return by_rule[node.name]
        if isinstance(node, Regular):
            return of_terminal(node.expr)
        assert isinstance(node, Text | Special)
        text = node.text if isinstance(node, Text) else grammar.specials.text_of(node.token)
        return of_terminal(builder.literal(text or ""))

    def then(first: _Moves, second: _Moves) -> _Moves:
        builder.spend(1 + len(first) * len(second) // 64)
        return _Moves((i, k) for i, j in first for start, k in second if start == j)

    def operator(node: Node, parts: list[_Moves]) -> _Moves:
        if isinstance(node, Choice):
            return _Moves().union(*parts)
        if not isinstance(node, Repeat):
            return reduce(then, parts)
        some = parts[0]
        while node.most != 1 and some != (more := some | then(some, some)):
            some = more
        return some if node.least else some | no_text

    before = None
    while before != by_rule:
        before = by_rule.copy()
        for name in order:
            by_rule[name] = fold(grammar.rules[name].nodes, leaf, operator)
    return (0, whole) in by_rule[grammar.start]
