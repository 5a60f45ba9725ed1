"""What a compile or a step may spend. Work is counted, never timed, so it is the same on every machine."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from tokendex.errors import LimitError

# A unit of work is about a microsecond of a desktop core, and holds at most about 200 bytes.
REGEX_WORK = 1_500_000
SCHEMA_WORK = 4_200_000
STEP_WORK = 500_000
# States are numbered in 32 bits, and so are their edges.
_MOST_STATES = 2**26
# Of a schema, a grammar or a structure. Work is counted only once it is read, and reading has a cost too.
MAX_LENGTH = 32 << 20


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a compile or a step may spend. Limits never change a mask, so they are no part of an index's key.

    `max_states` bounds the states that a compile works out. `max_work` bounds the steps of all phases
    together; `None` stands for 1,500,000 with a regex and 4,200,000 with a schema. `max_step_work` bounds
    one mask or one token, on the index that the call with these limits gives.
    """

    max_states: int = 2_000_000
    max_work: int | None = None
    max_step_work: int = STEP_WORK

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_states", _positive("max_states", self.max_states))
        object.__setattr__(self, "max_step_work", _positive("max_step_work", self.max_step_work))
        if self.max_work is not None:
            object.__setattr__(self, "max_work", _positive("max_work", self.max_work))
        if self.max_states > _MOST_STATES:
            raise ValueError(f"max_states can be at most {_MOST_STATES}, not {self.max_states}.")

    def __setstate__(self, state: dict[str, Any] | list[Any]) -> None:
        if isinstance(state, list):
            from tokendex.migrations.states import by_name

            state = by_name(self, state)
        vars(self).update(state)


def checked_limits(limits: Limits | None) -> Limits:
    if limits is not None and not isinstance(limits, Limits):
        raise TypeError(f"limits must be a Limits, such as Limits(max_work=10_000_000), not {limits!r}.")
    return limits or DEFAULT_LIMITS


def too_long(noun: str) -> LimitError:
    """For what is longer than MAX_LENGTH."""
    return LimitError(
        f"The {noun} is longer than the limit, {MAX_LENGTH >> 20} MiB of text",
        remedy="Leave out what is not used, and write a part that repeats only once, under a name that "
        "the other places refer to",
    )


def _positive(name: str, value: object) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ValueError(f"{name} must be a positive integer, not {value!r}.")
    return int(value)


DEFAULT_LIMITS = Limits()
