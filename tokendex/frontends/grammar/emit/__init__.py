"""From a grammar's rules to an expression. A phase that few grammars need loads only for those."""

from collections.abc import Collection

from tokendex.frontends.expression import Expr
from tokendex.frontends.grammar.emit.calls import write_rules
from tokendex.frontends.grammar.emit.fixed_points import require_text
from tokendex.frontends.grammar.emit.loops import rewrite_as_loops, share_loops
from tokendex.frontends.grammar.emit.regular import resolve_regular_rules
from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.tree import OtherToken, Special, Text

__all__ = ["write"]


def write(grammar: Grammar, excludes: Collection[str] = ()) -> Expr:
    rewrite_as_loops(grammar)
    if any(OtherToken in map(type, rule.nodes) for rule in grammar.rules.values()):
        from tokendex.frontends.grammar.tokens import resolve_other_tokens

        resolve_other_tokens(grammar)
    resolve_regular_rules(grammar)
    if excludes:
        from tokendex.frontends.grammar.emit.excludes import exclude

        exclude(grammar, excludes)
    require_text(grammar)
    if holders := _rules_with_eos(grammar):
        from tokendex.frontends.grammar.emit.eos import EosSplitter

        EosSplitter(grammar, holders).split_rules()
    share_loops(grammar)
    return write_rules(grammar)


def _rules_with_eos(grammar: Grammar) -> list[str]:
    eos = grammar.specials.eos
    endings = tuple(filter(None, map(grammar.specials.text_of, eos)))
    return [
        name
        for name, rule in grammar.rules.items()
        for node in rule.nodes
        if (type(node) is Text and node.text.endswith(endings))
        or (type(node) is Special and node.token in eos)
    ]
