"""From a grammar's text to an expression."""

from collections.abc import Collection, Mapping

from tokendex.frontends.expression import Builder, Expr, SpecialTokens
from tokendex.frontends.grammar.emit import write
from tokendex.frontends.grammar.grammar import Grammar


def translate(
    builder: Builder,
    text: str,
    syntax: str,
    specials: SpecialTokens,
    schema_options: Mapping[str, object],
    excludes: Collection[str] = (),
) -> tuple[Expr, tuple[str, ...]]:
    builder.spend(len(text) // 16)
    grammar = Grammar(builder, text, specials, "root" if syntax == "gbnf" else "start")
    if syntax == "gbnf":
        from tokendex.frontends.grammar.gbnf.reader import GbnfReader

        GbnfReader(grammar).read()
    else:
        from tokendex.frontends.grammar.lark.rules import Rules
        from tokendex.frontends.grammar.lark.statements import StatementReader

        Rules(grammar, StatementReader(grammar, schema_options).read()).define()
    _check_names(grammar)
    return write(grammar, excludes), tuple(grammar.notes.values())


def _check_names(grammar: Grammar) -> None:
    rules, start = grammar.rules, grammar.start
    if start not in rules:
        cause = f"The grammar has no start rule, {start!r}" if rules else "The grammar is empty"
        first = min((rule.position for rule in rules.values()), default=0)
        grammar.fail(cause, first, f"Define {start!r} as the rule that the whole text must match")
    for rule in rules.values():
        for use in rule.uses:
            if use.name not in rules:
                grammar.fail_undefined(use, rules)
