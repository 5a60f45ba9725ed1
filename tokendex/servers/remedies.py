"""An error as a server's client should read it. The library's remedies name arguments that it cannot pass."""

from __future__ import annotations

from tokendex.errors import TokendexError, client_message


def for_client(error: BaseException) -> str:
    return f"tokendex: {client_message(error) if isinstance(error, TokendexError) else error}"


def is_refusal(message: str) -> bool:
    """Whether a server's message holds one of ours."""
    return "tokendex: " in message
