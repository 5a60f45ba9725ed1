"""Lark, with llguidance's additions. The `lark` package takes longer to read one than a request takes."""

from collections.abc import Mapping

from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.lark.rules import define_rules
from tokendex.frontends.grammar.lark.statements import StatementReader

__all__ = ["read_lark"]


def read_lark(grammar: Grammar, schema_options: Mapping[str, object]) -> None:
    define_rules(grammar, StatementReader(grammar, schema_options).read())
