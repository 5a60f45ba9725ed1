"""The attributes of a rule, as in `name[lazy]`, that both syntaxes have."""

from __future__ import annotations

from tokendex.frontends.grammar.grammar import Grammar

_REFUSED = {
    "max_tokens": "Bound its characters with a repeat such as {0,200}, or the output with max_new_tokens",
    "temperature": "Leave it out, and set the temperature of the request",
    "stop": "Write suffix= instead, which keeps the stop text in the output",
}


def pass_over_attribute(grammar: Grammar, name: str, position: int) -> None:
    """One that names a part of the output changes no mask. Any other is refused."""
    if name in _REFUSED:
        grammar.refuse(f"The attribute {name!r}", position, _REFUSED[name])
    if name not in ("capture", "stop_capture") and not name.startswith("capture_hidden_"):
        grammar.fail(f"The attribute {name!r:.80} is unknown", position, "Leave it out")
