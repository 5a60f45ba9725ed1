"""The strings that each `format` stands for: the standard ones, and our own for Pydantic's types."""

from tokendex.frontends.schema.formats.standard import STANDARD_FORMATS
from tokendex.frontends.schema.formats.types import TYPE_FORMATS

FORMATS = STANDARD_FORMATS | TYPE_FORMATS

__all__ = ["FORMATS"]
