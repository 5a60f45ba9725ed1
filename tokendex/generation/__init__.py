"""One generation's state, and what its masks do to a model's scores. Nothing here imports torch by itself."""

from tokendex.generation.arguments import (
    Logits,
    Tokens,
    check_logits,
    checked_marker,
    checked_switch,
    is_tensor,
    require_marker,
    score_array,
    token_array,
)
from tokendex.generation.constraint import Constraint
from tokendex.generation.masking import masked
from tokendex.generation.masks import Mask, allows_any, first_allowed, only_eos, to_flags
from tokendex.generation.sampling import Sampling
from tokendex.generation.state import Generation

__all__ = [
    "Constraint",
    "Generation",
    "Logits",
    "Mask",
    "Sampling",
    "Tokens",
    "allows_any",
    "check_logits",
    "checked_marker",
    "checked_switch",
    "first_allowed",
    "generator",
    "is_tensor",
    "masked",
    "only_eos",
    "require_marker",
    "score_array",
    "to_flags",
    "token_array",
]
