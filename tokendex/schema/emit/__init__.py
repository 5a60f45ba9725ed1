"""From a formula to the expression of its JSON texts."""

from tokendex.schema.emit.writer import Writer

__all__ = ["Writer"]
