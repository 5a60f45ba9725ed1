"""An error as a server's client should read it. The library's remedies name arguments that it cannot pass."""

from __future__ import annotations

import re

_REWRITES = (
    (r", or raise the limit: .*? in Python(?:, .*? on the command line)?", ""),
    (r"Pass ignore=\[.*?\] and validate the output", "Drop that keyword and validate the output"),
    (r"pass additional_properties=True", 'write "additionalProperties": true'),
    (r"Pass it as documents=\{.*?: \.\.\.\}", 'Copy it into the schema, under "$defs"'),
    (r', or (?:pass syntax="\w+"|use tokendex\.structures|set max_depth|pass ignore=\[.*?\])', ""),
    (r"; (?:set max_\w+ to change that|pass ignore=\[.*?\] to allow every order)", ""),
    (r"; pass nullable=True[^.]*", '; add "null" to the type'),
)


def for_client(error: BaseException) -> str:
    message = str(error)
    for advice, remedy in _REWRITES:
        message = re.sub(advice, remedy, message)
    return f"tokendex: {message}"
