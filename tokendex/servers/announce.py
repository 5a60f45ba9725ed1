"""The line that a server logs as it starts."""

from __future__ import annotations

from importlib.metadata import PackageNotFoundError, version

from tokendex.cache import default_cache


def announcement(drafts: object, tool_parser: object, reasoning_parser: object) -> str:
    """From the names that the operator gave for these three."""
    flags = {"drafts": drafts, "tool calls": tool_parser, "thoughts": reasoning_parser}
    ours = [what for what, name in flags.items() if str(name).lower() == "tokendex"]
    try:
        release = version("tokendex")
    except PackageNotFoundError:
        release = "(not installed)"
    return f"tokendex {release} serves {', '.join(['structured outputs', *ours])}, from {default_cache()!r}"
