"""From a formula to the expression of its JSON texts."""

from tokendex.schema.emit.context import Context, Write
from tokendex.schema.emit.syntax import Member, Syntax
from tokendex.schema.emit.writer import Container, Writer

__all__ = ["Container", "Context", "Member", "Syntax", "Write", "Writer"]
