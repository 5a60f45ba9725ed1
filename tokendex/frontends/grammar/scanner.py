"""What both readers do with a grammar's text: take its tokens, and read counts and escapes."""

import re
from collections.abc import Callable
from typing import NoReturn

from tokendex.frontends.grammar.grammar import Grammar
from tokendex.frontends.grammar.tree import Node, Repeat

_SIGNS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_MOST_COUNT = 2**31 - 1
_WORK_OF_TOKEN = 4
_REFUSED_ATTRIBUTES = {
    "max_tokens": "Bound its characters with a repeat such as {0,200}, or the output with max_new_tokens",
    "temperature": "Leave it out, and set the temperature of the request",
    "stop": "Write suffix= instead, which keeps the stop text in the output",
}


class Scanner:
    """The pattern skips what is blank, and then has a named group for each kind of token and for the end."""

    def __init__(self, grammar: Grammar, tokens: re.Pattern[str]) -> None:
        self.grammar, self.position = grammar, 0
        self._text, self._match, self._spend = grammar.text, tokens.match, grammar.builder.spend

    def take(self) -> tuple[str, str, int]:
        """The next token's kind, text and position."""
        self._spend(_WORK_OF_TOKEN)
        found = self._match(self._text, self.position)
        assert found and found.lastgroup
        kind = found.lastgroup
        self.position = found.end()
        return kind, found[kind], found.start(kind)

    def peek(self) -> str:
        """The next token's text."""
        position, text = self.position, self.take()[1]
        self.position = position
        return text

    def skip(self, text: str) -> bool:
        position = self.position
        if self.take()[1] != text:
            self.position = position
        return self.position != position

    def expect(self, kind: str, what: str) -> tuple[str, int]:
        """Take a token of this kind, or with this text."""
        found, text, position = self.take()
        if found != kind and (found, text) != ("sign", kind):
            self.unexpected(text, position, f"Write {what} here")
        return text, position

    def unexpected(self, text: str, position: int, remedy: str, client_remedy: str = "") -> NoReturn:
        if text == '"':
            self.grammar.fail("A string is never closed", position, 'End it with a " on the same line')
        if text and text in "“”‘’'":
            remedy = client_remedy = 'Put a string in straight double quotes, as in "text"'
        what = "The grammar's end" if not text else "The line's end" if text[0] == "\n" else f"{text!r:.40}"
        self.grammar.fail(f"{what} is unexpected", position, remedy, client_remedy)

    def pass_over_attribute(self, name: str, position: int) -> None:
        """Of a rule, as in `name[capture]`. One that names a part of the output changes no mask."""
        if name in _REFUSED_ATTRIBUTES:
            self.grammar.refuse(f"The attribute {name!r}", position, _REFUSED_ATTRIBUTES[name])
        if name not in ("capture", "stop_capture") and not name.startswith("capture_hidden_"):
            self.grammar.fail(f"The attribute {name!r:.80} is unknown", position, "Leave it out")

    def repeat(self, parts: list[Node], text: str, position: int) -> None:
        """Repeat the last part, by a sign or by counts such as `{2,}` and `2,5`."""
        if not parts:
            self.grammar.fail("A repeat has nothing to repeat", position, "Put it after what repeats")
        parts[-1] = Repeat(parts[-1], *(_SIGNS.get(text) or self._counts(text, position)))

    def _counts(self, text: str, position: int) -> tuple[int, int | None]:
        first, comma, last = "".join(text.strip("{}").split()).partition(",")
        least = self.number(first or "0", position)
        if last in ("", "-1"):  # XGrammar prints -1 for no bound.
            return least, None if comma else least
        if (most := self.number(last, position)) < least:
            self.grammar.fail("A repeat's least count is above its most", position, "Swap them")
        return least, most

    def number(self, digits: str, position: int) -> int:
        value = int(digits.lstrip("0")[:11] or 0) if digits.isascii() and digits.isdigit() else -1
        if not 0 <= value <= _MOST_COUNT:
            self.grammar.fail(
                "A number is out of range", position, f"Write a whole number from 0 to {_MOST_COUNT}"
            )
        return value

    def unescaped(
        self, body: str, position: int, escapes: re.Pattern[str], other: Callable[[str, int], str]
    ) -> str:
        """The pattern's group is what follows a backslash. `other` reads all but a code point."""

        def replace(found: re.Match[str]) -> str:
            self._spend(1)
            escape, here = found[1], position + found.start()
            if escape[0] not in "xuU":
                return other(escape, here)
            if len(escape) == 1 or int(escape[1:], 16) > 0x10FFFF:
                remedy = "Write a code point as \\xe9, \\u00e9 or \\U0001f600"
                self.grammar.fail("An escape is unfinished or out of range", here, remedy)
            return chr(int(escape[1:], 16))

        return escapes.sub(replace, body) if "\\" in body else body

    def whole_characters(self, text: str, position: int) -> str:
        """With each surrogate pair as one character, which is how JSON writes those beyond U+FFFF."""
        try:
            return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            self.grammar.fail(
                "A string holds half of a surrogate pair", position, "Write the whole character"
            )
