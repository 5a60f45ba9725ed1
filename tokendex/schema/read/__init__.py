"""From a schema's JSON to a formula."""

from tokendex.schema.read.document import Location
from tokendex.schema.read.neighbours import Neighbours
from tokendex.schema.read.reader import Reader
from tokendex.schema.read.references import Resolver

__all__ = ["Location", "Neighbours", "Reader", "Resolver"]
