"""From a schema's JSON to a formula."""

from tokendex.schema.read.document import Document, Location
from tokendex.schema.read.reader import Reader

__all__ = ["Document", "Location", "Reader"]
