"""What a schema's pattern begins with if it is not in ECMA-262, where no regex can begin so."""

import re
from typing import Literal, TypeAlias

RUST = "(*x-tokendex-rust)"  # Pydantic's own engine.
PYTHON = "(*x-tokendex-re)"

# Whether a terminal's regex has a lazy repeat. One that is "open" ends with it, and waits for what follows.
Laziness: TypeAlias = Literal["greedy", "closed", "open"]

_FLAG_LETTERS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
_INLINE_FLAGS = re.compile(r"\(\?([aimsux]+)\)")


def with_inline_flags(pattern: re.Pattern[str]) -> str:
    """A text that means what the compiled pattern does."""
    inline = found[1] if (found := _INLINE_FLAGS.match(pattern.pattern)) else ""
    added = "".join(c for c, flag in _FLAG_LETTERS.items() if pattern.flags & flag and c not in inline)
    return f"(?{added}){pattern.pattern}" if added else pattern.pattern
