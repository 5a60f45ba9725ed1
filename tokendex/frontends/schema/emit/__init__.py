"""From a formula to the expression of its JSON texts."""

from tokendex.frontends.schema.emit.context import Context, Write
from tokendex.frontends.schema.emit.syntax import Syntax
from tokendex.frontends.schema.emit.writer import Container, Writer

__all__ = ["Container", "Context", "Syntax", "Write", "Writer"]
