"""GBNF and Lark to expression. Describing a grammar is light; the readers load only for a compile."""

from collections.abc import Collection, Mapping
from typing import Literal, TypeAlias, cast

from tokendex.errors import GrammarError, excerpt
from tokendex.frontends.expression import MAX_LENGTH, Builder, Expr, SpecialTokens, too_long

__all__ = ["Syntax", "describe_grammar", "translate_grammar"]

Syntax: TypeAlias = Literal["gbnf", "lark"]


def describe_grammar(grammar: str, syntax: str) -> str:
    """The text that keys its index: with no byte order mark, and with line feeds for line ends."""
    if not isinstance(syntax, str) or syntax not in ("gbnf", "lark"):
        raise GrammarError(f'syntax must be "gbnf" or "lark", not {excerpt(syntax)}.')
    if not isinstance(grammar, str):
        raise GrammarError(
            f"A grammar is a str, not {type(grammar).__name__}: {excerpt(grammar)}",
            remedy='Pass its text, such as path.read_text(encoding="utf-8")',
        )
    if len(grammar) > MAX_LENGTH:
        raise too_long("grammar")
    text = str.__str__(grammar).lstrip("\ufeff")  # A subclass may print as other text.
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def translate_grammar(
    builder: Builder,
    text: str,
    syntax: str,
    specials: SpecialTokens,
    schema_options: Mapping[str, object],
    is_escaped: bool = False,
    excludes: Collection[str] = (),
) -> tuple[Expr, tuple[str, ...]]:
    """The expression of a described grammar, and its notes. The options are for the schemas within it."""
    from tokendex.frontends.grammar.translate import translate

    if is_escaped:  # As the content of a JSON string.
        from tokendex.frontends.grammar.escaped import EscapingBuilder

        builder = cast(Builder, EscapingBuilder(builder))
    return translate(builder, text, syntax, specials, schema_options, excludes)
