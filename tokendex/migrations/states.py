"""The states of dataclasses, as releases pickled them."""

from __future__ import annotations

from dataclasses import fields
from typing import Any


def by_name(instance: Any, values: list[Any]) -> dict[str, Any]:
    """A release listed the fields that it had, in order. Those that came later keep their defaults."""
    defaults = {field.name: field.default for field in fields(instance)}
    return defaults | dict(zip(defaults, values, strict=False))
