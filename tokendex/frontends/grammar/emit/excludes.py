"""Words that no terminal may hold. A recursive grammar as a whole cannot be made to leave them out."""

from collections.abc import Collection

from tokendex.frontends.expression import text_without
from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.tree import Node, Regular, fold, rebuilt


def exclude_from_terminals(grammar: Grammar, words: Collection[str]) -> None:
    builder, allowed = grammar.builder, text_without(grammar.builder, words)

    def leaf(node: Node) -> Node:
        return Regular(builder.intersection([node.expr, allowed])) if isinstance(node, Regular) else node

    for name, rule in list(grammar.rules.items()):
        grammar.define(name, fold(rule.nodes, leaf, rebuilt), rule.position)
