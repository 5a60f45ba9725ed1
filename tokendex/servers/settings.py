"""What an operator sets for the whole server."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from tokendex.cache import parse_switch
from tokendex.errors import SchemaError, UsageError
from tokendex.frontends.schema import describe_schema, read_json

OPTIONS_VARIABLE = "TOKENDEX_SCHEMA_OPTIONS"
CLOSE_VARIABLE = "TOKENDEX_CLOSE_WITHIN_MAX_TOKENS"


@dataclass(frozen=True)
class Settings:
    schema_options: dict[str, Any]
    close_within_max_tokens: bool


def read_settings() -> Settings:
    """A bad value raises, so that it stops the server as it starts and not each request."""
    word = os.environ.get(CLOSE_VARIABLE, "").strip().lower() or "0"
    try:
        closes = parse_switch(word)
    except ValueError:
        raise UsageError(f"{CLOSE_VARIABLE} must be 1 or 0; got {word!r:.80}.") from None
    return Settings(_schema_options(os.environ.get(OPTIONS_VARIABLE, "").strip() or "{}"), closes)


def _schema_options(text: str) -> dict[str, Any]:
    expected = f'{OPTIONS_VARIABLE} must be a JSON object, such as {{"key_order": "any"}}; got {text!r:.80}.'
    try:
        options = read_json(text, "value")
    except SchemaError:
        raise UsageError(expected) from None
    if not isinstance(options, dict):
        raise UsageError(expected)
    try:
        describe_schema(True, options)
    except SchemaError as error:
        raise UsageError(f"{OPTIONS_VARIABLE}: {error}") from None
    return options
