"""Regexes and interegular's machines to expressions. The parsers load only for a compile."""

from tokendex.frontends.expression import Builder, Expr
from tokendex.frontends.regex.dialects import PYTHON, RUST, Laziness, with_inline_flags
from tokendex.frontends.regex.fsm import FSM, describe_fsm, parse_fsm
from tokendex.frontends.regex.unicode import category

__all__ = [
    "FSM",
    "PYTHON",
    "RUST",
    "Laziness",
    "category",
    "describe_fsm",
    "may_be_foreign",
    "parse_ecma",
    "parse_fsm",
    "parse_regex",
    "parse_terminal",
    "search_pattern",
    "with_inline_flags",
]


def may_be_foreign(pattern: str) -> bool:
    """Whether it may hold another dialect's construct, which compilers before revision 4 misread."""
    from tokendex.frontends.regex.foreign import has_foreign_signs

    return has_foreign_signs(pattern)


def parse_regex(builder: Builder, pattern: str) -> Expr:
    """The texts for which `re.fullmatch(pattern, text)` holds. Put it in a scope to embed it."""
    from tokendex.frontends.regex.parser import parse

    return parse(builder, pattern)


def parse_ecma(builder: Builder, pattern: str, plane: int = 0, flags: str = "") -> Expr:
    """The texts that an ECMA-262 regex matches whole. Put it in a scope to embed it."""
    from tokendex.frontends.regex.ecma import parse

    return parse(builder, pattern, plane, flags)


def parse_terminal(builder: Builder, pattern: str, flags: str) -> list[tuple[Expr, Laziness]]:
    """The outermost alternatives of a regex in a Lark grammar. Put their choice in a scope to embed it."""
    from tokendex.frontends.regex.terminal import TerminalParser

    return TerminalParser(builder, pattern, flags).alternatives()


def search_pattern(builder: Builder, pattern: str, plane: int = 0) -> Expr:
    """The texts in which a schema's pattern finds a match. The plane is 0, or QUOTED inside a JSON string."""
    from tokendex.frontends.regex.search import search

    return search(builder, pattern, plane)
