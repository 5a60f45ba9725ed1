"""Which rules are written out where they are used, and which are called.

A loop over many characters takes a walk of the vocabulary for each copy of it, to make its partial mask.
So a rule with a loop is called, unless it has one use. But where the loop could begin again after the rule,
every token could leave it at every byte. So a rule that repeats is written out within the repeat.
"""

from collections import Counter
from functools import partial

from tokendex.frontends.expression import Builder, Expr
from tokendex.frontends.grammar.emit.regular import combine
from tokendex.frontends.grammar.grammar import Grammar, Rule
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
    flattened,
    fold,
)

# In nodes, with those of the rules that are written out in it.
_MOST_COPIED, _MOST_WRITTEN_OUT = 12, 100
_LONGEST_COPIED = 24  # Characters.


def write_rules(grammar: Grammar) -> Expr:
    builder = grammar.builder
    order, cycles = grammar.ordered([grammar.start])
    counts = Counter(use.name for name in order for use in grammar.rules[name].uses)
    exprs = {name: builder.declare(False) for name in cycles}
    bodies: dict[str, Expr] = {}  # Of the small rules that are called.
    sizes = dict.fromkeys(order, 0)

    def leaf(node: Node) -> Expr:
        if isinstance(node, Name):
            return bodies[node.name] if node in repeated and node.name in bodies else exprs[node.name]
        if isinstance(node, Text):
            return grammar.specials.literal(builder, node.text)
        if isinstance(node, Special):
            return builder.special(node.token)
        if isinstance(node, OtherToken):
            return grammar.specials.any_but(builder, node.excluded)
        assert isinstance(node, Regular | Schema)
        return node.expr

    for name in order:
        rule = grammar.rules[name]
        repeated = _repeated(rule)
        body = fold(rule.nodes, leaf, partial(combine, builder))
        size = len(rule.nodes) + sum(sizes[use.name] for use in rule.uses)
        if name in cycles:
            builder.define(exprs[name], body)
        elif name == grammar.start or (counts[name] == 1 and size <= _MOST_WRITTEN_OUT):
            exprs[name], sizes[name] = body, size
        elif size > _MOST_COPIED:
            exprs[name] = builder.rule(body)
        elif _is_short(builder, rule, body):
            exprs[name], sizes[name] = body, size
        else:
            exprs[name] = builder.rule(body)
            if not any(use.name in bodies for use in rule.uses):  # Copies of copies would multiply.
                bodies[name] = body
    return exprs[grammar.start]


def _repeated(rule: Rule) -> set[Node]:
    """What can follow itself."""
    loops = (node for node in rule.nodes if type(node) is Repeat and node.most is None)
    return {option for loop in loops for option in flattened(loop.parts[0], Choice)}


def _is_short(builder: Builder, rule: Rule, body: Expr) -> bool:
    """A regex or a schema may be large though its texts are short."""
    longest = builder.longest(body)
    if longest is None or longest > _LONGEST_COPIED:
        return False
    return all(
        builder.longest(node.expr) in (0, 1) for node in rule.nodes if isinstance(node, Regular | Schema)
    )
