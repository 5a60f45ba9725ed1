"""Which rules are written out where they are used, and which are called."""

from __future__ import annotations

import os
from collections import Counter
from functools import partial

from tokendex.expression import Expr
from tokendex.grammar.emit.regular import combine
from tokendex.grammar.grammar import Grammar
from tokendex.grammar.tree import Name, Node, Regular, Schema, Special, Text, fold

SMALL = int(os.environ.get("SMALL", 12))
LARGE = int(os.environ.get("LARGE", 100))


def write_rules(grammar: Grammar) -> Expr:
    builder = grammar.builder
    order, cycles = grammar.ordered([grammar.start])
    exprs = {name: builder.declare(False) for name in cycles}
    sizes = dict.fromkeys(order, 0)
    counts = Counter(use.name for name in order for use in grammar.rules[name].uses)

    def leaf(node: Node) -> Expr:
        if isinstance(node, Name):
            return exprs[node.name]
        if isinstance(node, Text):
            return grammar.specials.literal(builder, node.text)
        if isinstance(node, Special):
            return builder.special(node.token)
        assert isinstance(node, Regular | Schema)
        return node.expr

    for name in order:
        rule = grammar.rules[name]
        body = fold(rule.nodes, leaf, partial(combine, builder))
        size = len(rule.nodes) + sum(sizes[use.name] for use in rule.uses)
        if name in cycles:
            builder.define(exprs[name], body)
        elif name == grammar.start or size <= (LARGE if counts[name] == 1 else SMALL):
            exprs[name], sizes[name] = body, size
        else:
            exprs[name] = builder.rule(body)
    return exprs[grammar.start]
