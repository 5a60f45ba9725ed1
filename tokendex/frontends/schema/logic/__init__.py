"""A schema as a Boolean formula, and what can be reasoned about one."""

from tokendex.frontends.schema.logic.formula import (
    FALSE,
    TRUE,
    Formula,
    Formulas,
    Kind,
    Listing,
    Place,
    count_bounds,
)
from tokendex.frontends.schema.logic.origins import Origins
from tokendex.frontends.schema.logic.reasoning import Demands, Logic
from tokendex.frontends.schema.logic.report import (
    Notes,
    as_written,
    malformed,
    places_of,
    refusal,
    schema_error,
    subject_name,
)

__all__ = [
    "FALSE",
    "TRUE",
    "Demands",
    "Formula",
    "Formulas",
    "Kind",
    "Listing",
    "Logic",
    "Notes",
    "Origins",
    "Place",
    "as_written",
    "count_bounds",
    "malformed",
    "places_of",
    "refusal",
    "schema_error",
    "subject_name",
]
