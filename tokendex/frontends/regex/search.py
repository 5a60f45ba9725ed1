"""The texts in which a schema's pattern finds a match."""

from tokendex.errors import PatternError
from tokendex.frontends.expression import ANYTHING, Builder, Expr
from tokendex.frontends.regex.dialects import PYTHON, RUST
from tokendex.frontends.regex.ecma import EcmaParser
from tokendex.frontends.regex.parser import RegexParser


def _parser(builder: Builder, pattern: str, plane: int) -> RegexParser:
    if pattern.startswith(RUST):
        try:
            from tokendex.frontends.regex.rust import RustParser
        except ImportError:
            raise PatternError(
                "A Pydantic type's pattern needs Pydantic", remedy="Run: pip install pydantic"
            ) from None
        return RustParser(builder, pattern.removeprefix(RUST), plane=plane)
    if pattern.startswith(PYTHON):
        return RegexParser(builder, pattern.removeprefix(PYTHON), plane=plane)
    return EcmaParser(builder, pattern, plane)


def search(builder: Builder, pattern: str, plane: int) -> Expr:
    text, start, end = builder.any_text(plane), builder.start(), builder.end()
    closed, unclosed = [], []
    for parts in _parser(builder, pattern, plane).branches():
        parts = parts[1:] if parts[:1] == [start] else [text, *parts]
        if parts[-1:] == [end]:
            closed.append(builder.scope(builder.sequence(parts[:-1])))
        else:  # ANYTHING swallows the other attempts once one has matched.
            unclosed.append(builder.scope(builder.sequence([*parts, ANYTHING])))
    if unclosed:
        return builder.intersection([text, builder.choice(closed + unclosed)])
    return builder.choice(closed)
