"""From a grammar's rules to an expression, in phases. Each rewrites the rules, and keeps their texts."""

from tokendex.expression import Expr
from tokendex.grammar.emit.calls import write_rules
from tokendex.grammar.emit.eos import move_eos_to_end
from tokendex.grammar.emit.fixed_points import require_text
from tokendex.grammar.emit.loops import rewrite_as_loops
from tokendex.grammar.emit.regular import resolve_regular_rules
from tokendex.grammar.grammar import Grammar
from tokendex.grammar.tokens import resolve_other_tokens
from tokendex.grammar.tree import OtherToken

__all__ = ["write"]


def write(grammar: Grammar) -> Expr:
    rewrite_as_loops(grammar)
    if any(OtherToken in map(type, rule.nodes) for rule in grammar.rules.values()):
        resolve_other_tokens(grammar)
    resolve_regular_rules(grammar)
    require_text(grammar)
    move_eos_to_end(grammar)
    return write_rules(grammar)
