"""The records of a request, which clients give as dicts or as objects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def field(holder: Any, *spellings: str) -> Any:
    """The first that is set, or else None."""
    is_mapping = type(holder) is dict or isinstance(holder, Mapping)  # The first test is far quicker.
    for name in spellings:
        value = holder.get(name) if is_mapping else getattr(holder, name, None)
        if value is not None:
            return value
    return None


def as_dict(value: Any) -> Any:
    """A client's Pydantic object as the dict that it sends. Anything else stays, a Pydantic class too."""
    is_object = hasattr(value, "model_dump") and not isinstance(value, type)
    return value.model_dump(by_alias=True) if is_object else value


def may_hold_a_schema(value: object) -> bool:
    if isinstance(value, str):
        return value.lstrip().startswith("{")
    return bool(value) if isinstance(value, Mapping | list | tuple) else hasattr(value, "model_dump")
