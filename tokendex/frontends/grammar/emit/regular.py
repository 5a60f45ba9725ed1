"""Rules that must be one regular expression: those that are lazy, or hold assertions, `&` or `~`."""

from functools import partial

from tokendex.frontends.expression import Builder, Expr
from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.tree import (
    Both,
    Choice,
    Concat,
    Name,
    Node,
    Not,
    OtherToken,
    Regular,
    Repeat,
    Schema,
    Special,
    Text,
    fold,
)

_WHERE = "in a rule that is lazy, bounded or a terminal"


def resolve_regular_rules(grammar: Grammar) -> None:
    if not any(rule.is_regular for rule in grammar.rules.values()):
        return
    builder, exprs = grammar.builder, dict[str, Expr]()
    names = [name for name in grammar.ordered([grammar.start])[0] if grammar.rules[name].is_regular]
    order, cycles = grammar.ordered(names)
    for use in cycles.values():
        grammar.refuse(f"Recursion {_WHERE}", use.position, "Write it with * or +")

    def leaf(node: Node) -> Expr:
        if isinstance(node, Name):
            return exprs[node.name]
        if isinstance(node, Regular):
            return node.expr
        if isinstance(node, Text):
            if next(grammar.specials.occurrences(node.text), None):
                grammar.note(
                    f"The special token in {node.text!r:.80} is allowed only as spelt out, since it is "
                    "matched as part of a regex. Move it to an ordinary rule.",
                    grammar.rules[name].position,
                )
            return builder.literal(node.text)
        assert isinstance(node, Schema | Special | OtherToken)
        what = "A schema" if isinstance(node, Schema) else "A special token"
        grammar.refuse(f"{what} {_WHERE}", node.position, "Move it to the rule that uses this one")

    for name in order:
        exprs[name] = fold(grammar.rules[name].nodes, leaf, partial(combine, builder))
    for name in names:
        grammar.define(name, Regular(builder.scope(exprs[name])), grammar.rules[name].position)


def combine(builder: Builder, node: Node, parts: list[Expr]) -> Expr:
    """The expression of an operator, from those of its parts."""
    if isinstance(node, Concat):
        return builder.sequence(parts)
    if isinstance(node, Choice):
        return builder.choice(parts)
    if isinstance(node, Repeat):
        return builder.repeat(parts[0], node.least, node.most)
    operands = [builder.scope(part) for part in parts]
    if isinstance(node, Both):
        return builder.intersection(operands)
    if isinstance(node, Not):
        return builder.difference(builder.any_text(), operands[0])
    longer = builder.concat(operands[0], builder.repeat(builder.any_character(), 1, None))
    return builder.difference(operands[0], longer)
