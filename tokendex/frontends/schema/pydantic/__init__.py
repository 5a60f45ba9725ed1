"""From a type to a JSON Schema that admits only what Pydantic does. Importing this imports Pydantic."""

from tokendex.frontends.schema.pydantic.generator import tight_schema

__all__ = ["tight_schema"]
