"""From a schema's JSON to a formula."""

from tokendex.frontends.schema.read.document import Location
from tokendex.frontends.schema.read.neighbours import Neighbours
from tokendex.frontends.schema.read.reader import Reader
from tokendex.frontends.schema.read.references import Resolver

__all__ = ["Location", "Neighbours", "Reader", "Resolver"]
