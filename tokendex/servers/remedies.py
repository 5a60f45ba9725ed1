"""An error for a server's client or operator. The library's remedies name arguments that they cannot pass."""

from __future__ import annotations

from tokendex.errors import TokendexError, client_message, lacking

_FLAGS_FOR = {
    "call_id": """Give the ids' form: --default-chat-template-kwargs '{"call_id": "functions.NAME:INDEX"}'""",
    "variables": "Give what it needs in --default-chat-template-kwargs, or choose another parser",
    None: "Give the server a --chat-template that writes tool calls, or choose another parser",
}


def for_client(error: BaseException) -> str:
    return f"tokendex: {client_message(error) if isinstance(error, TokendexError) else error}"


def for_operator(error: TokendexError) -> str:
    """The remedy where a chat template cannot be learnt."""
    return _FLAGS_FOR[lacking(error)]


def is_refusal(message: str) -> bool:
    """Whether a server's message holds one of ours."""
    return "tokendex: " in message
